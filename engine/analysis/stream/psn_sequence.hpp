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

    /// What add() would say, without a guess at the width of a last READ.
    Arrival arrival_of(Psn psn) const;

    /// Fixes the width of a last READ, if the responder's MTU is known by now.
    void settle(std::optional<PathMtu> mtu) {
        if (mtu) settle_read(next_, mtu);
    }

    /// A response shows that `psn` was sent, whether or not the capture holds it.
    void witness(Psn psn);

    bool is_started() const { return started_; }
    Psn first() const { return next_ - static_cast<std::int64_t>(span_); }
    Psn next() const { return next_; }

    /// How far `psn` lies outside the PSNs known to have been sent; 0 if it is among them.
    std::uint32_t distance_to(Psn psn) const;

    bool is_beyond(Psn psn) const { return psn - next_ >= 0 && distance_to(psn) > 0; }

    /// Whether `psn` would start another sequence.
    bool is_far_off(Psn psn) const;

    /// Whether the sequence has gone past `psn` without the capture holding it.
    bool lacks(Psn psn) const;

    std::uint64_t psns_lacking_after(Psn psn) const;
    std::uint64_t psns_seen() const { return seen_; }
    std::uint64_t psns_sent() const { return earlier_spans_ + span_ + witnessed_; }

private:
    struct Hole {
        Psn start;
        std::uint32_t count;
        bool is_guess = false;  ///< counted as a READ's PSNs, on an MTU that was guessed

        bool holds(Psn psn) const { return psn - start >= 0 && static_cast<std::uint32_t>(psn - start) < count; }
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
