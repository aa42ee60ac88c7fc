#include "engine/analysis/fabric/released_flows.hpp"

#include "engine/analysis/fabric/measure.hpp"

namespace rdmascope::fabric {

void ReleasedFlows::add(const Flow& flow, bool is_selected) {
    const FlowKind kind = FlowKind::of(flow);
    if (sums_.size() == limits::released_pairs.max && !sums_.contains(kind)) {
        left_out_.insert({.path = {.traffic_class = kind.path.traffic_class}, .is_ecn_capable = kind.is_ecn_capable});
        return;
    }
    Sum& sum = sums_.try_emplace(kind, Sum{{kind.sender, kind.receiver}}).first->second;
    add_flow_to(sum.transfer, flow);
    if (is_selected) std::ranges::rotate(sum.transfer.connections, sum.transfer.connections.end() - 1);
    shorten_list(sum.transfer, limits::listed_for_a_pair.max);
    sum.packets.add(packets_of(flow.traffic));
    sum.marks += flow.traffic.congestion->marks.count;
}

void ReleasedFlows::add_trouble(const CapturedFlow& flow) {
    if (flow.losses > 0 || flow.is_paused()) hindered_.insert({flow.sender, flow.receiver});
    const auto found = sums_.find(flow.kind);
    if (flow.losses == 0 || found == sums_.end()) return;
    Sum& sum = found->second;
    sum.lossy_packets += flow.packets.count;
    sum.losses += flow.losses;
    sum.has_unexplained_losses |= !flow.are_losses_explained;
}

}  // namespace rdmascope::fabric
