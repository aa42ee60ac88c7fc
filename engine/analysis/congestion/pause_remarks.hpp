// What each port's pauses did to the connections.
#pragma once

#include <set>

#include "engine/analysis/congestion/pauser.hpp"
#include "engine/analysis/congestion/remarks.hpp"

namespace rdmascope {

/// What the connections of a paused priority did. Each is in one list only.
struct PauseReactions {
    std::vector<ConnectionId> waited;
    std::vector<ConnectionId> fell_silent;  ///< in a storm, without a packet that would show that they waited
    std::vector<ConnectionId> went_on;
    std::set<std::string> classes;  ///< of those that waited
};

/// One for each pauser.
std::vector<PauseReactions> reactions_to(std::span<const Pauser> pausers, const ConnectionTable& table);

/// Such as "priority 3".
std::string describe_priority(const Pauser& pauser);

/// One for each port and priority that pauses. `from` and `until` are the capture's ends.
std::vector<Remark> remark_on_pauses(const ConnectionTable& table, std::span<const Pauser> pausers,
                                     const HostNames& names, Time from, Time until);

}  // namespace rdmascope
