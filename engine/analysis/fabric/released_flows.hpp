// What the flows of released connections add up to. They stay evidence for the root causes of other connections.
#pragma once

#include "engine/analysis/fabric/troubles.hpp"

namespace rdmascope::fabric {

class ReleasedFlows {
public:
    struct Sum {
        Transfer transfer;
        Occurrences packets;  ///< with those that have no payload
        std::uint64_t marks = 0;

        // These are of the flows that are no longer among the troubles.
        std::uint64_t lossy_packets = 0;
        std::uint64_t losses = 0;
        bool has_unexplained_losses = false;
    };

    /// For each flow with payload. A sum lists only a few connections, and prefers those that a report has selected.
    void add(const Flow& flow, bool is_selected = false);

    /// For one of those flows, when its root causes have been settled and it leaves the troubles.
    void add_trouble(const CapturedFlow& flow);

    const std::map<FlowKind, Sum>& sums() const { return sums_; }

    /// The classes of the flows that had no room in the sums. Their kinds name no hosts.
    const std::set<FlowKind>& left_out() const { return left_out_; }

    /// The hosts of the flows that were paused or lost packets, and are no longer among the troubles.
    const std::set<HostId>& hindered() const { return hindered_; }

private:
    std::map<FlowKind, Sum> sums_;
    std::set<FlowKind> left_out_;
    std::set<HostId> hindered_;
};

}  // namespace rdmascope::fabric
