// What the fabric's root causes are found in: the hosts, the pausing ports, and the flows that met congestion or loss.
#pragma once

#include "engine/analysis/congestion/cnp_response.hpp"
#include "engine/analysis/congestion/pauser.hpp"
#include "engine/analysis/events/root_cause.hpp"
#include "engine/analysis/fabric/host_tracker.hpp"
#include "engine/analysis/flow/connection_table.hpp"

namespace rdmascope::fabric {

constexpr bool is_lost_response(Cause cause) {
    return cause == Cause::response_lost_before_tap || cause == Cause::response_lost_after_tap;
}

/// A flow that carries payload, and what happened to that payload.
struct TroubledFlow {
    const Flow* flow = nullptr;
    ConnectionId connection{};
    Occurrences marks;
    Occurrences cnps;
    std::optional<PauseWait> pause;  ///< not in a storm
    Occurrences retries;             ///< empty unless packets were lost
    std::uint64_t losses = 0;
    std::uint64_t gaps = 0;  ///< the losses after which later packets arrived, so that the path was up
    FrameNumber first_loss = 0;
    Duration time_lost{};  ///< to losses

    // A root cause that is found earlier takes its signs away from the later ones.
    bool are_losses_explained = false;
    bool are_marks_explained = false;
    bool is_pause_explained = false;

    const Traffic& traffic() const { return flow->traffic; }
    HostId sender() const { return traffic().sender; }
    HostId receiver() const { return traffic().receiver; }
    Duration paused() const { return pause ? pause->length : Duration{}; }
    CnpResponse cnp_response() const;
};

struct Fabric {
    const ConnectionTable& table;
    const HostTracker& hosts;
    std::span<const Pauser> pausers;
    const HostNames& names;
    Time start{};
    Time end{};
    std::vector<TroubledFlow> troubled;

    std::string show(HostId host) const { return names.show(hosts[host].address); }

    /// Calls `visit(flow)` for each flow of a connected QP that carries payload.
    template <typename Visit>
    void for_each_data_flow(Visit visit) const {
        for (const Connection& connection : table.connections()) {
            for (const Flow* flow : connection.flows) {
                if (flow != nullptr && flow->traffic.sender != HostId{}) visit(*flow);
            }
        }
    }
};

/// The troubled flows that `is_wanted` accepts, by their receiver.
template <typename Test>
std::map<HostId, std::vector<TroubledFlow*>> by_receiver(Fabric& fabric, Test is_wanted) {
    std::map<HostId, std::vector<TroubledFlow*>> flows;
    for (TroubledFlow& flow : fabric.troubled) {
        if (is_wanted(flow)) flows[flow.receiver()].push_back(&flow);
    }
    return flows;
}

}  // namespace rdmascope::fabric
