// What one capture shows of the fabric: the hosts, the pausing ports, and the flows that met congestion or loss.
#pragma once

#include "engine/analysis/fabric/host_tracker.hpp"
#include "engine/analysis/fabric/released_flows.hpp"
#include "engine/analysis/flow/connection_table.hpp"

namespace rdmascope::fabric {

constexpr bool is_lost_response(Cause cause) {
    return cause == Cause::response_lost_before_tap || cause == Cause::response_lost_after_tap;
}

struct Fabric {
    std::span<Connection* const> connections;  ///< that are in memory
    const ReleasedFlows& released;
    const HostTracker& hosts;
    std::span<const Pauser> pausers;
    const HostNames& names;
    Time end{};
    Troubles troubles;  ///< of both

    std::string show(HostId host) const { return names.show(hosts[host].address); }

    /// Calls `visit(flow)` for each flow in memory that belongs to a connected QP and carries payload.
    template <typename Visit>
    void for_each_data_flow(Visit visit) const {
        for (const Connection* connection : connections) {
            for (const Flow* flow : connection->flows) {
                if (flow != nullptr && flow->traffic.sender != HostId{}) visit(*flow);
            }
        }
    }
};

}  // namespace rdmascope::fabric
