#include "engine/report/intervals_json.hpp"

namespace rdmascope {

Json json_of(const IntervalRow& row) {
    const IntervalFigures& figures = row.figures;
    const auto latency = [&](double seconds) { return figures.completions > 0 ? Json(seconds) : Json(nullptr); };
    const auto samples = static_cast<double>(std::max<std::uint64_t>(figures.completions, 1));
    return {{"group", row.group},
            {"time", seconds_since_epoch(row.time)},
            {"offset", seconds_in(row.offset)},
            {"duration", seconds_in(row.length)},
            {"packets", figures.packets},
            {"bytes_sent", row.bytes_sent},
            {"bytes_received", row.bytes_received},
            {"rate_sent", or_null(Pace{row.bytes_sent, row.length}.rate())},
            {"rate_received", or_null(Pace{row.bytes_received, row.length}.rate())},
            {"retransmissions", figures.retransmissions},
            {"ecn_marks", figures.marks},
            {"cnps", figures.cnps},
            {"paused", seconds_in(row.paused)},
            {"latency_samples", figures.completions},
            {"latency_mean", latency(seconds_in(figures.total_latency) / samples)},
            {"latency_max", latency(seconds_in(figures.max_latency))}};
}

}  // namespace rdmascope
