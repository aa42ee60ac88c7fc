#include "engine/analysis/fabric/fabric_causes.hpp"

namespace rdmascope {
namespace fabric {
namespace {

const Traffic* returned_traffic(const Flow& flow) {
    return flow.peer != nullptr ? &flow.peer->traffic : nullptr;
}

void add_loss(TroubledFlow& troubled, const RetransmitCost& cost) {
    troubled.losses += cost.count;
    troubled.time_lost += cost.time_lost;
    if (troubled.first_loss == 0 || cost.first_frame < troubled.first_loss) troubled.first_loss = cost.first_frame;
}

/// The flow's payload is in its own requests, or in the READ responses that its peer has asked for. A connection that
/// has died has another cause than congestion.
void add_losses(TroubledFlow& troubled) {
    const Flow& flow = *troubled.flow;
    const Flow* peer = flow.peer;
    const Occurrences& retries = flow.traffic.congestion->retries;
    if (retries.count == 0 || peer == nullptr || flow.requester.unanswered() || peer->requester.unanswered()) return;
    for (const RetransmitCost& cost : flow.recovery().costs()) {
        if (cost.cause == Cause::lost_before_tap || cost.cause == Cause::lost_after_tap ||
            cost.cause == Cause::timeout || cost.cause == Cause::unknown)
            add_loss(troubled, cost);
    }
    troubled.gaps = std::min<std::uint64_t>(troubled.losses, peer->responses->naks.sequence);
    for (const RetransmitCost& cost : peer->recovery().costs()) {
        if (!is_lost_response(cost.cause) || peer->board().rd_atomics().max_depth() == 0) continue;
        add_loss(troubled, cost);
        troubled.gaps += cost.is_implied_nak ? cost.count : 0;
    }
    if (troubled.losses > 0) troubled.retries = retries;
}

std::vector<TroubledFlow> find_troubled_flows(const Fabric& fabric) {
    std::vector<TroubledFlow> all;
    fabric.for_each_data_flow([&](const Flow& flow) {
        const CongestionSigns& signs = *flow.traffic.congestion;
        const Occurrences cnps = cnps_for(flow.traffic, returned_traffic(flow));
        if (!signs.latest_slowdown && signs.pauses.empty() && cnps.count == 0) return;
        TroubledFlow troubled{&flow, flow.connection.value(), signs.marks, cnps};
        if (!signs.stopped_by) troubled.pause = longest_wait_of(flow, fabric.pausers);
        add_losses(troubled);
        if (troubled.marks.count + cnps.count + troubled.losses > 0 || troubled.pause) all.push_back(troubled);
    });
    return all;
}

}  // namespace

CnpResponse TroubledFlow::cnp_response() const {
    return cnp_response_of(traffic(), returned_traffic(*flow));
}

}  // namespace fabric

std::vector<RootCause> find_fabric_causes(fabric::Fabric fabric) {
    fabric.troubled = fabric::find_troubled_flows(fabric);
    std::vector<RootCause> causes;
    fabric::find_pause_storms(fabric, causes);
    fabric::find_lossy_classes(fabric, causes);
    fabric::find_missing_cnps(fabric, causes);
    fabric::find_overrun_hosts(fabric, causes);
    fabric::find_slow_senders(fabric, causes);
    return causes;
}

}  // namespace rdmascope
