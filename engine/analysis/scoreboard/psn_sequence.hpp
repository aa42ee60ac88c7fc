// Which PSNs of one sequence the capture holds: a range, less a set of gaps.
#pragma once

#include "engine/base/interval_set.hpp"
#include "engine/base/lazy_box.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope {

/// Where a packet's PSN lies among those before it.
enum class Arrival : std::uint8_t {
    next,     ///< directly after the highest PSN so far
    ahead,    ///< higher than all so far, but something may lie between
    late,     ///< in a gap
    repeat,   ///< the capture holds it already
    restart,  ///< so far off that it starts another sequence
};

/// How far packets have passed out of order.
struct Reordering {
    std::uint64_t packets = 0;  ///< that came after a higher PSN
    std::uint32_t depth = 0;    ///< the greatest distance to that PSN
    Moment first;

    void add(const Moment& at, RelativePsn distance) {
        if (packets++ == 0) first = at;
        depth = std::max(depth, static_cast<std::uint32_t>(distance));
    }

    void add(const Reordering& other) {
        if (packets == 0) first = other.first;
        packets += other.packets;
        depth = std::max(depth, other.depth);
    }
};

class PsnSequence {
public:
    /// The first PSN that is asked about becomes 0.
    RelativePsn number(Psn psn) {
        if (!origin_) origin_ = psn;
        return unwrap(psn);
    }

    RelativePsn unwrap(Psn psn) const { return unwrap_psn(psn, end_, on_the_wire(end_)); }
    Psn on_the_wire(RelativePsn psn) const { return origin_ ? *origin_ + psn : Psn{}; }

    /// CM says where the sequence will start.
    void announce(Psn first);

    /// A READ takes a PSN for each response, so it comes with its length; any other packet comes with 0.
    /// `mtu` is the responder's.
    Arrival add(RelativePsn psn, std::uint32_t read_length = 0, std::optional<PathMtu> mtu = {});

    /// What add() would say, without a guess at how many PSNs a last READ takes.
    Arrival arrival_of(RelativePsn psn) const;

    /// Fixes how many PSNs a last READ takes, if the responder's MTU is known by now.
    void settle(std::optional<PathMtu> mtu) {
        if (mtu && unsettled_read_ != 0) settle_read(end_, mtu);
    }

    /// One response has answered the READ with this PSN, so that takes no more.
    void settle_single_response(RelativePsn psn) {
        if (psn + 1 == end_) unsettled_read_ = 0;
    }

    /// A READ that came late, before the MTU was known, has turned out to take these PSNs.
    void fill(RelativePsn first, RelativePsn end) {
        if (!gaps_->missing.empty()) seen_ += static_cast<std::uint64_t>(gaps_.edit().missing.remove(first, end));
    }

    /// A response shows that the PSNs before `end` were sent, whether or not the capture holds them.
    void witness(RelativePsn end);

    /// No packet is expected before `psn` any more, so gaps there are kept only up to their limit.
    void forget_gaps_before(RelativePsn psn) {
        if (!gaps_->missing.empty()) drop_old_gaps(psn);
    }

    bool is_started() const { return is_started_; }
    RelativePsn first() const { return first_; }
    RelativePsn end() const { return end_; }

    /// How far `psn` lies outside the PSNs that are known to have been sent; 0 if it is among them.
    RelativePsn distance_to(RelativePsn psn) const;

    bool is_beyond(RelativePsn psn) const { return psn >= end_ && distance_to(psn) > 0; }

    /// Whether `psn` is so far from the others that it probably belongs to another sequence.
    bool is_far_off(RelativePsn psn) const;

    bool lacks(RelativePsn psn) const { return distance_to(psn) > 0 || gaps_->missing.contains(psn); }

    /// Whether `psn` counts as one of a READ only because the MTU was guessed.
    bool is_guess(RelativePsn psn) const { return gaps_->guessed.contains(psn); }

    /// Whether `psn` may have been in a gap that is forgotten.
    bool has_forgotten(RelativePsn psn) const { return psn < gaps_->forgotten_end; }

    /// How many PSNs lie in gaps, from `psn` on.
    std::uint64_t missing_from(RelativePsn psn) const {
        return static_cast<std::uint64_t>(gaps_->missing.count(psn, end_));
    }

    std::uint64_t psns_seen() const { return seen_; }
    std::uint64_t psns_sent() const { return sent_earlier_ + static_cast<std::uint64_t>(end_ - first_) + witnessed_; }

private:
    struct Gaps {
        IntervalSet<RelativePsn> missing;
        IntervalSet<RelativePsn> guessed;  ///< counted as the PSNs of a READ, by an MTU that was guessed
        RelativePsn forgotten_end = INT64_MIN;
    };

    bool restarts_at(RelativePsn psn) const;
    void restart(RelativePsn psn);
    void advance(RelativePsn seen, RelativePsn missing);
    RelativePsn unsettled_psns(PathMtu mtu) const;
    bool settle_read(RelativePsn psn, std::optional<PathMtu> mtu);
    Arrival add_earlier(RelativePsn psn, RelativePsn width);
    void drop_old_gaps(RelativePsn before);

    std::optional<Psn> origin_;
    RelativePsn first_ = 0;
    RelativePsn end_ = 0;
    std::uint64_t sent_earlier_ = 0;  ///< before the latest restart
    std::uint64_t seen_ = 0;
    LazyBox<Gaps> gaps_;
    std::uint32_t unsettled_read_ = 0;  ///< the length of a last READ whose number of PSNs is not known yet
    std::uint32_t witnessed_ = 0;       ///< PSNs from end_ on that only responses have shown
    bool is_started_ = false;
    bool is_start_acknowledged_ = false;
};

}  // namespace rdmascope
