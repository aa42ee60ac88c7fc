#include "engine/base/time_intervals.hpp"

#include <algorithm>

#include "engine/base/number_format.hpp"

namespace rdmascope {

void TimeIntervals::add(Time from, Duration length) {
    if (!spans_.empty()) from = std::max(from, spans_.back().from);
    cut(from);
    if (spans_.size() == max_spans_) {
        for (std::size_t i = 0; i < max_spans_ / 2; ++i) {
            const Span& second = spans_[2 * i + 1];
            spans_[i] = {spans_[2 * i].from, second.until, spans_[2 * i].covered_before,
                         spans_[2 * i].covered + second.covered};
        }
        spans_.resize(max_spans_ / 2);
    }
    const Duration earlier = spans_.empty() ? Duration{} : spans_.back().covered_before + spans_.back().covered;
    spans_.push_back({from, from + length, earlier, length});
}

void TimeIntervals::cut(Time now) {
    if (spans_.empty()) return;
    Span& latest = spans_.back();
    latest.until = std::clamp(now, latest.from, latest.until);
    latest.covered = latest.until - latest.from;
}

Duration TimeIntervals::shared_with(const TimeIntervals& other) const {
    Duration shared{};
    for (const Span& span : spans_) {
        shared += std::chrono::round<Duration>(other.within(span.from, span.until) *
                                               share_of(span.covered, span.until - span.from));
    }
    return shared;
}

Duration TimeIntervals::before(Time time) const {
    const auto behind = std::ranges::upper_bound(spans_, time, {}, &Span::from);
    if (behind == spans_.begin()) return {};
    const Span& span = *std::prev(behind);
    return span.covered_before +
           std::chrono::round<Duration>(span.covered * share_of(time - span.from, span.until - span.from));
}

}  // namespace rdmascope
