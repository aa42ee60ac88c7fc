// The series over time of each host, host pair or connection.
#pragma once

#include "engine/analysis/analyser.hpp"
#include "engine/index/intervals/interval_recorder.hpp"

namespace rdmascope {

enum class SeriesBy : std::uint8_t { host, pair, connection };

struct IntervalRow {
    std::string group;
    Time time{};
    Duration offset{};  ///< from the capture's first frame
    Duration length{};
    IntervalFigures figures;       ///< of both directions
    std::uint64_t bytes_sent = 0;  ///< by the host, by the first host of the pair, or by the connection's initiator
    std::uint64_t bytes_received = 0;
    Duration paused{};  ///< of the connection that was paused longest
};

/// By group, and then by time. An interval in which nothing happened has no row.
std::vector<IntervalRow> interval_rows(const IntervalRecorder& recorder, const Analyser& analyser,
                                       const Summaries& connections, SeriesBy key);

}  // namespace rdmascope
