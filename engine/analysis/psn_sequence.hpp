// Follows the PSNs of one requester through wrap, gaps, reordering and resends.
#pragma once

#include <vector>

#include "engine/wire/types.hpp"

namespace rdmascope {

class PsnSequence {
public:
    enum class Arrival : std::uint8_t {
        next,   ///< directly behind the highest PSN so far
        ahead,  ///< new, but something may lie between
        late,   ///< first seen now, after later PSNs
        repeat,
        restart,  ///< so far off that it starts another sequence
    };

    /// CM says where the sequence will start.
    void announce(Psn first);

    /// A READ takes a PSN for each response, so it comes with its length; any other request with 0.
    /// `mtu` is the responder's.
    Arrival add(Psn psn, std::uint32_t read_length, std::optional<PathMtu> mtu);

    /// A response shows that `psn` was sent, whether or not the capture holds it.
    void witness(Psn psn);

    bool is_started() const { return started_; }
    Psn first() const { return next_ - static_cast<std::int64_t>(span_); }
    Psn next() const { return next_; }

    /// How far `psn` lies outside the PSNs known to have been sent; 0 if it is among them.
    std::uint32_t distance_to(Psn psn) const;

    std::uint64_t psns_seen() const { return seen_; }
    std::uint64_t psns_sent() const { return earlier_spans_ + span_ + witnessed_; }

private:
    struct Hole {
        Psn start;
        std::uint32_t count;
    };

    void restart(Psn psn);
    void advance(std::uint32_t seen, std::uint32_t missing);
    std::uint32_t unsettled_psns(PathMtu mtu) const;
    bool settle_read(Psn psn, std::optional<PathMtu> mtu);
    Arrival add_behind(Psn psn, std::uint32_t width);
    void remember(Hole hole);

    bool started_ = false;
    Psn next_;
    std::uint32_t unsettled_read_ = 0;  ///< the length of a last READ whose width is not known yet
    std::uint32_t witnessed_ = 0;       ///< PSNs from next_ on that only responses have shown
    std::uint64_t span_ = 0;
    std::uint64_t earlier_spans_ = 0;
    std::uint64_t seen_ = 0;
    std::vector<Hole> holes_;
};

}  // namespace rdmascope
