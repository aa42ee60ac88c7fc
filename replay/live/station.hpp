// Our host on a link: it answers ARP and neighbour solicitations, and shows a tap all that crosses.
#pragma once

#include <deque>

#include "replay/live/link.hpp"
#include "replay/live/pair_filter.hpp"
#include "replay/player/result.hpp"

namespace rdmascope::replay {

/// Throws, saying why, unless it was.
void require_sent(Link::Sending result);

class Station {
public:
    /// With a `peer`, it hears and answers nobody else.
    Station(Link& link, const Host& ours, std::optional<Gid> peer, Tap tap);

    /// Asks for the peer's MAC address a few times. Other frames wait for receive().
    std::optional<Mac> find_peer();

    /// Waits for room, for a few seconds at most, and keeps reading meanwhile: the peer may be waiting likewise.
    Link::Sending send(Bytes frame);

    /// Likewise, in fewer system calls. It stops at the first that is not sent.
    Link::Sending send_all(std::span<const ByteVector> frames);

    std::optional<ByteVector> receive();

    /// Whether receive() has a frame although the descriptor is not readable.
    bool has_backlog() const { return !inbox_.empty(); }
    bool is_tapped() const { return tap_ != nullptr; }
    int descriptor() const { return link_.descriptor(); }

private:
    void read_link();
    void on_frame(Bytes frame);
    void send_soon(ByteVector frame);
    Link::Sending try_send(Bytes frame);

    Link& link_;
    Host ours_;
    std::optional<PairFilter> filter_;
    Tap tap_;
    std::deque<ByteVector> inbox_;
    std::deque<ByteVector> answers_;  ///< that found the link full
};

}  // namespace rdmascope::replay
