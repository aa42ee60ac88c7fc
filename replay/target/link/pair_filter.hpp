// Keeps a link to two hosts: ours and one peer.
#pragma once

#include "engine/wire/neighbour.hpp"
#include "replay/verbs/target.hpp"

namespace rdmascope::replay {

/// Linux may solicit from its link-local address, which only its MAC address ties to the peer.
class PairFilter {
public:
    enum class Verdict : std::uint8_t { pass, drop, ask_first };

    PairFilter(const Host& ours, const Gid& peer) : ours_{ours}, peer_{peer} {}

    /// `ask_first`: drop it, and send question(). If the frame was the peer's, that tells it what it asked for.
    Verdict on_incoming(Bytes frame);
    bool may_go_out(Bytes frame) const;

    /// Asks for the peer's MAC address.
    ByteVector question() const { return build_frame(NeighbourMessage{true, ours_.address, ours_.mac, peer_}); }
    std::optional<Mac> peer_mac() const { return peer_mac_; }

private:
    bool is_ours(const Gid& address, const Mac& mac) const;
    bool is_peers(const Gid& address, const Mac& mac) const;

    Host ours_;
    Gid peer_;
    std::optional<Mac> peer_mac_;
};

}  // namespace rdmascope::replay
