#include "engine/index/intervals/interval_recorder.hpp"

namespace rdmascope {
namespace {

constexpr std::int64_t max_intervals = 256;

/// A flow's counters go back if its QPN turns out to have a new user.
std::uint64_t growth_of(std::uint64_t now, std::uint64_t before) {
    return now - std::min(now, before);
}

}  // namespace

void IntervalFigures::add(const IntervalFigures& other) {
    for (const auto member : {&IntervalFigures::packets, &IntervalFigures::bytes, &IntervalFigures::retransmissions,
                              &IntervalFigures::marks, &IntervalFigures::cnps, &IntervalFigures::completions})
        this->*member += other.*member;
    total_latency = multiplied(total_latency + other.total_latency, 1);
    max_latency = std::max(max_latency, other.max_latency);
}

void IntervalRecorder::add(const CompletionEvent& completion) {
    if (!completion.latency) return;
    if (completed_by_ != completion.response) completed_ = {};
    completed_by_ = completion.response;
    completed_.add({.completions = 1, .total_latency = *completion.latency, .max_latency = *completion.latency});
}

void IntervalRecorder::add(const Flow& flow, const Observed& on, bool is_selected) {
    if (raw(flow.id) >= flows_.size()) flows_.resize(raw(flow.id) + 1);
    auto& [counted, intervals] = flows_[raw(flow.id)];
    const Traffic& traffic = flow.traffic;
    const IntervalFigures totals{traffic.packets, traffic.bytes, flow.recovery().retransmissions().count(),
                                 traffic.congestion_marks, traffic.cnps};
    IntervalFigures added{growth_of(totals.packets, counted.packets), growth_of(totals.bytes, counted.bytes),
                          growth_of(totals.retransmissions, counted.retransmissions),
                          growth_of(totals.marks, counted.marks), growth_of(totals.cnps, counted.cnps)};
    counted = totals;
    if (!is_selected) return;
    if (completed_by_ == on.frame) added.add(completed_);

    if (!origin_) origin_ = latest_ = on.time;
    latest_ = std::max(latest_, on.time);
    // With one interval for each flow, doubling would free nothing.
    while (index_of(latest_) >= max_intervals || stored_ >= limits::series_intervals.max + flows_.size())
        double_length();
    const std::int64_t index = index_of(on.time);
    auto interval = std::ranges::lower_bound(intervals, index, {}, &Interval::index);
    if (interval == intervals.end() || interval->index != index) {
        interval = intervals.insert(interval, {index});
        ++stored_;
    }
    interval->figures.add(added);
}

std::int64_t IntervalRecorder::index_of(Time time) const {
    return origin_ ? (std::clamp(time, *origin_, latest_) - *origin_) / length_ : 0;
}

void IntervalRecorder::double_length() {
    length_ *= 2;
    stored_ = 0;
    for (FlowIntervals& flow : flows_) {
        std::vector<Interval> merged;
        for (const auto& [index, figures] : flow.intervals) {
            if (merged.empty() || merged.back().index != index / 2) merged.push_back({index / 2});
            merged.back().figures.add(figures);
        }
        stored_ += merged.size();
        flow.intervals = std::move(merged);
    }
}

}  // namespace rdmascope
