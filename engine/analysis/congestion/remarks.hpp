// What shows only across connections.
#pragma once

#include "engine/analysis/congestion/pause_tracker.hpp"
#include "engine/analysis/flow/connection_table.hpp"

namespace rdmascope {

enum class RemarkKind : std::uint8_t { pause, stall, source_port, sampled };

std::span<const Term> all_remark_kinds();
std::string_view to_string(RemarkKind kind);

struct Remark {
    RemarkKind kind{};
    FrameNumber frame = 0;
    std::vector<ConnectionId> connections;
    std::string message;
};

struct ConnectionStall {
    ConnectionId connection{};
    Moment from;
    Time until{};
};

/// One for each port and priority that pauses. `from` and `until` are the capture's ends.
std::vector<Remark> remark_on_pauses(const ConnectionTable& table, const PauseTracker& pauses, Time from, Time until);

/// One for each time that many connections stall together.
std::vector<Remark> remark_on_stalls(const ConnectionTable& table, std::vector<ConnectionStall> stalls);

/// One for each pair of hosts whose QPs all take one path.
std::vector<Remark> remark_on_ports(const ConnectionTable& table);

}  // namespace rdmascope
