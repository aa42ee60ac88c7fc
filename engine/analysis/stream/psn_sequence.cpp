#include "engine/analysis/stream/psn_sequence.hpp"

#include <algorithm>

#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

/// Beyond these, a QPN that is used again explains a jump better than loss, resending or reordering does.
constexpr std::int32_t max_jump = 1 << 20;
constexpr std::int64_t max_before_first = 1 << 12;

constexpr std::size_t max_holes = 64;

}  // namespace

void PsnSequence::announce(Psn first) {
    if (seen_ > 0) return;
    started_ = true;
    next_ = first;
}

PsnSequence::Arrival PsnSequence::add(Psn psn, std::uint32_t read_length, std::optional<PathMtu> mtu) {
    const bool next_is_exact = settle_read(psn, mtu);
    if (read_length > max_message_size) read_length = 0;
    const std::uint32_t width = packets_in(read_length, mtu.value_or(PathMtu::mtu4096));

    const std::int32_t ahead = psn - next_;
    Arrival arrival = ahead == 0 && next_is_exact ? Arrival::next : Arrival::ahead;
    if (!started_ || is_far_off(psn)) {
        arrival = started_ ? Arrival::restart : Arrival::ahead;
        restart(psn);
    } else if (ahead < 0) {
        return add_behind(psn, width);
    } else if (ahead > 0) {
        remember({next_, static_cast<std::uint32_t>(ahead)});
        advance(0, static_cast<std::uint32_t>(ahead));
    }
    advance(width, 0);
    unsettled_read_ = !mtu && read_length > bytes_in(PathMtu::mtu256) ? read_length : 0;
    return arrival;
}

PsnSequence::Arrival PsnSequence::arrival_of(Psn psn) const {
    if (is_far_off(psn)) return Arrival::restart;
    if (started_ && psn - next_ < 0) return lacks(psn) ? Arrival::late : Arrival::repeat;
    return started_ && psn == next_ && unsettled_read_ == 0 ? Arrival::next : Arrival::ahead;
}

void PsnSequence::witness(Psn psn) {
    const std::int32_t beyond = psn - next_ + 1;
    if (started_ && unsettled_read_ == 0 && beyond > 0 && beyond <= max_jump) {
        witnessed_ = std::max(witnessed_, static_cast<std::uint32_t>(beyond));
    }
}

std::uint32_t PsnSequence::distance_to(Psn psn) const {
    const std::int64_t offset = psn - next_;
    const std::int64_t past_end = offset + 1 - unsettled_psns(PathMtu::mtu256);
    const std::int64_t before_start = -offset - static_cast<std::int64_t>(span_);
    return static_cast<std::uint32_t>(std::max({past_end, before_start, std::int64_t{0}}));
}

bool PsnSequence::is_far_off(Psn psn) const {
    const std::int64_t ahead = psn - next_;
    const std::int64_t furthest = std::int64_t{max_jump} + unsettled_psns(PathMtu::mtu256);
    return started_ && (ahead > furthest || -ahead > static_cast<std::int64_t>(span_) + max_before_first);
}

bool PsnSequence::lacks(Psn psn) const {
    return distance_to(psn) > 0 ||
           std::ranges::any_of(holes_, [&](const Hole& hole) { return !hole.is_guess && hole.holds(psn); });
}

std::uint64_t PsnSequence::psns_lacking_after(Psn psn) const {
    std::uint64_t count = 0;
    for (const Hole& hole : holes_) {
        const std::int64_t beyond = (hole.start + hole.count) - (psn + 1);
        if (!hole.is_guess) count += static_cast<std::uint64_t>(std::clamp<std::int64_t>(beyond, 0, hole.count));
    }
    return count;
}

void PsnSequence::restart(Psn psn) {
    earlier_spans_ += span_;
    started_ = true;
    next_ = psn;
    span_ = 0;
    witnessed_ = 0;
    holes_.clear();
}

void PsnSequence::advance(std::uint32_t seen, std::uint32_t missing) {
    next_ = next_ + (seen + missing);
    span_ += seen + missing;
    seen_ += seen;
    witnessed_ -= std::min(witnessed_, seen + missing);
}

/// The PSNs that the last READ takes at this MTU, beyond those that it takes at any.
std::uint32_t PsnSequence::unsettled_psns(PathMtu mtu) const {
    return packets_in(unsettled_read_, mtu) - packets_in(unsettled_read_, PathMtu::mtu4096);
}

/// Fixes the width of the last READ from the MTU or, failing that, from where `psn` lies. Says whether
/// the result is certain.
bool PsnSequence::settle_read(Psn psn, std::optional<PathMtu> mtu) {
    if (unsettled_read_ == 0) return true;
    const bool certain = mtu.has_value();
    for (auto code = raw(PathMtu::mtu256); !mtu && code <= raw(PathMtu::mtu4096); ++code) {
        if (next_ + unsettled_psns(PathMtu{code}) == psn) mtu = PathMtu{code};
    }
    if (mtu) {
        if (!certain) remember({next_, unsettled_psns(*mtu), true});
        advance(unsettled_psns(*mtu), 0);
        unsettled_read_ = 0;
    }
    return certain;
}

[[gnu::noinline]] PsnSequence::Arrival PsnSequence::add_behind(Psn psn, std::uint32_t width) {
    if (const std::uint32_t before_first = distance_to(psn); before_first > 0) {
        span_ += before_first;
        remember({psn, before_first});
    }
    const auto hole = std::ranges::find_if(holes_, [&](const Hole& candidate) { return candidate.holds(psn); });
    if (hole == holes_.end()) return Arrival::repeat;

    const Hole whole = *hole;
    holes_.erase(hole);
    const auto before = static_cast<std::uint32_t>(psn - whole.start);
    const std::uint32_t filled = std::min(width, whole.count - before);
    remember({whole.start, before, whole.is_guess});
    remember({psn + filled, whole.count - before - filled, whole.is_guess});
    if (!whole.is_guess) seen_ += filled;
    return Arrival::late;
}

void PsnSequence::remember(Hole hole) {
    if (hole.count == 0) return;
    if (holes_.size() == max_holes) holes_.erase(holes_.begin());
    holes_.push_back(hole);
}

}  // namespace rdmascope
