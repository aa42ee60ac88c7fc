// What shows only across connections.
#pragma once

#include "engine/analysis/summary.hpp"

namespace rdmascope {

struct Remark {
    std::string_view kind;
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
std::vector<Remark> remark_on_pauses(std::span<const ConnectionSummary> connections, const PauseTracker& pauses,
                                     Time from, Time until);

/// One for each time that many connections stall together. `connections` holds them all, by id.
std::vector<Remark> remark_on_stalls(std::span<const ConnectionSummary> connections,
                                     std::vector<ConnectionStall> stalls);

/// One for each pair of hosts whose QPs all take one path.
std::vector<Remark> remark_on_ports(std::span<const ConnectionSummary> connections);

}  // namespace rdmascope
