#include "engine/analysis/scoreboard/psn_sequence.hpp"

#include "engine/analysis/events/limits.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

/// Beyond these, a QPN that is used again explains a jump better than loss, retransmission or reordering does.
constexpr RelativePsn max_jump = 1 << 20;
constexpr RelativePsn max_before_first = 1 << 12;

/// A PSN that is further back than this cannot be told from a new one.
constexpr RelativePsn psn_window = Psn::modulus / 2;

}  // namespace

void PsnSequence::announce(Psn first) {
    if (seen_ > 0) return;
    is_started_ = true;
    first_ = end_ = number(first);
}

Arrival PsnSequence::add(RelativePsn psn, std::uint32_t read_length, std::optional<PathMtu> mtu) {
    const bool end_is_exact = unsettled_read_ == 0 || settle_read(psn, mtu);
    if (read_length > max_message_size) read_length = 0;
    const RelativePsn width = packets_in(read_length, mtu.value_or(PathMtu::mtu4096));

    Arrival arrival = psn == end_ && end_is_exact ? Arrival::next : Arrival::ahead;
    if (!is_started_ || (psn != end_ && restarts_at(psn))) {
        arrival = is_started_ ? Arrival::restart : Arrival::ahead;
        restart(psn);
    } else if (psn < end_) {
        return add_earlier(psn, width);
    } else if (psn > end_) {
        gaps_.edit().missing.add(end_, psn);
        drop_old_gaps(psn - psn_window);
        advance(0, psn - end_);
    }
    advance(width, 0);
    unsettled_read_ = !mtu && read_length > bytes_in(PathMtu::mtu256) ? read_length : 0;
    return arrival;
}

Arrival PsnSequence::arrival_of(RelativePsn psn) const {
    if (is_started_ && psn == end_) return unsettled_read_ == 0 ? Arrival::next : Arrival::ahead;
    if (restarts_at(psn)) return Arrival::restart;
    if (is_started_ && psn < end_) return lacks(psn) ? Arrival::late : Arrival::repeat;
    return Arrival::ahead;
}

void PsnSequence::witness(RelativePsn end) {
    is_start_acknowledged_ |= is_started_ && end > first_;
    if (is_started_ && unsettled_read_ == 0 && end > end_ && end - end_ <= max_jump)
        witnessed_ = std::max(witnessed_, static_cast<std::uint32_t>(end - end_));
}

RelativePsn PsnSequence::distance_to(RelativePsn psn) const {
    return std::max({psn + 1 - end_ - unsettled_psns(PathMtu::mtu256), first_ - psn, RelativePsn{0}});
}

bool PsnSequence::is_far_off(RelativePsn psn) const {
    return is_started_ && (psn - end_ > max_jump + unsettled_psns(PathMtu::mtu256) || first_ - psn > max_before_first);
}

/// If the capture begins among reordered packets, much lower PSNs may still come, until the first is acknowledged.
bool PsnSequence::restarts_at(RelativePsn psn) const {
    const bool may_be_overtaken = psn < first_ && first_ - psn <= max_jump && seen_ > 0 && !is_start_acknowledged_;
    return is_far_off(psn) && !may_be_overtaken;
}

[[gnu::noinline]] void PsnSequence::restart(RelativePsn psn) {
    sent_earlier_ += static_cast<std::uint64_t>(end_ - first_);
    is_started_ = true;
    first_ = end_ = psn;
    witnessed_ = 0;
    is_start_acknowledged_ = false;
    gaps_ = {};
}

void PsnSequence::advance(RelativePsn seen, RelativePsn missing) {
    end_ += seen + missing;
    seen_ += static_cast<std::uint64_t>(seen);
    witnessed_ -= std::min(witnessed_, static_cast<std::uint32_t>(seen + missing));
}

/// The PSNs that the last READ takes at this MTU, beyond those that it takes at any MTU.
RelativePsn PsnSequence::unsettled_psns(PathMtu mtu) const {
    return packets_in(unsettled_read_, mtu) - packets_in(unsettled_read_, PathMtu::mtu4096);
}

/// Fixes the PSNs of the last READ from the MTU or, without one, from where `psn` lies. Says whether that is certain.
[[gnu::noinline]] bool PsnSequence::settle_read(RelativePsn psn, std::optional<PathMtu> mtu) {
    const bool is_certain = mtu.has_value();
    for (auto code = raw(PathMtu::mtu256); !mtu && code <= raw(PathMtu::mtu4096); ++code) {
        if (end_ + unsettled_psns(PathMtu{code}) == psn) mtu = PathMtu{code};
    }
    if (!mtu) return false;
    if (!is_certain) {
        IntervalSet<RelativePsn>& guessed = gaps_.edit().guessed;
        guessed.add(end_, psn);
        if (guessed.intervals() > limits::rd_atomics.max) guessed.remove_lowest_interval();
    }
    advance(unsettled_psns(*mtu), 0);
    unsettled_read_ = 0;
    return is_certain;
}

[[gnu::noinline]] Arrival PsnSequence::add_earlier(RelativePsn psn, RelativePsn width) {
    if (!lacks(psn) && !gaps_->guessed.contains(psn)) return Arrival::repeat;
    Gaps& gaps = gaps_.edit();
    gaps.missing.add(psn, first_);
    first_ = std::min(first_, psn);
    seen_ += static_cast<std::uint64_t>(gaps.missing.remove(psn, psn + width));
    gaps.guessed.remove(psn, psn + width);
    return Arrival::late;
}

[[gnu::noinline]] void PsnSequence::drop_old_gaps(RelativePsn before) {
    Gaps& gaps = gaps_.edit();
    while (gaps.missing.intervals() > limits::old_gaps.max && gaps.missing.begin()->second <= before) {
        gaps.forgotten_end = gaps.missing.begin()->second;
        gaps.missing.remove_lowest_interval();
    }
}

}  // namespace rdmascope
