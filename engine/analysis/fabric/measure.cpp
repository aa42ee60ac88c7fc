#include "engine/analysis/fabric/measure.hpp"

#include "engine/analysis/congestion/cnp_response.hpp"

namespace rdmascope::fabric {
namespace {

const Traffic* returned_traffic(const Flow& flow) {
    return flow.peer != nullptr ? &flow.peer->traffic : nullptr;
}

void add_loss(CapturedFlow& troubled, const RetransmitCost& cost) {
    troubled.losses += cost.count;
    troubled.time_lost += cost.time_lost;
    if (troubled.first_loss == 0 || cost.first_frame < troubled.first_loss) troubled.first_loss = cost.first_frame;
}

/// The flow's payload is in its own requests, or in the READ responses that its peer has asked for. A connection that
/// has died has another cause than congestion.
void add_losses(CapturedFlow& troubled, const Flow& flow) {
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

/// Each READ request comes before its data, so there the last request need not follow a mark.
bool could_show_cnps(const Flow& flow) {
    const Traffic* returned = returned_traffic(flow);
    return returned != nullptr &&
           (returned->last > flow.traffic.congestion->marks.first.time || returned->messages > 0);
}

MeasuredHost measure_host(const Host& host) {
    const auto reached_by = [&](double share) {
        return std::max(host.free_rates.reached_by(share), host.hindered_rates.reached_by(share));
    };
    return {.address = host.address,
            .burst_rate = host.burst_rate(),
            .fast_rate = reached_by(0.25),
            .full_rate = reached_by(0.1),
            .free_runs = host.free_rates.runs(),
            .delays = host.idle_times.count(),
            .median_delay = host.idle_times.percentile(0.5),
            .interleaved = host.interleaved};
}

std::vector<Transfer> measure_transfers(const Fabric& fabric) {
    std::vector<Transfer> transfers;
    std::map<std::pair<HostId, HostId>, std::size_t> index;
    const auto between = [&](HostId sender, HostId receiver) -> Transfer& {
        const auto [entry, is_new] = index.try_emplace({sender, receiver}, transfers.size());
        return is_new ? transfers.emplace_back(Transfer{sender, receiver}) : transfers[entry->second];
    };
    for (const auto& [kind, sum] : fabric.released.sums()) between(kind.sender, kind.receiver).add(sum.transfer);
    fabric.for_each_data_flow(
        [&](const Flow& flow) { add_flow_to(between(flow.traffic.sender, flow.traffic.receiver), flow); });
    return transfers;
}

std::vector<PausingNic> measure_pausing_nics(const Fabric& fabric) {
    std::multimap<Address, std::size_t> pausers;
    for (std::size_t index = 0; index < fabric.pausers.size(); ++index) {
        const Pauser& pauser = fabric.pausers[index];
        if (pauser.place.host && !pauser.storm(fabric.end) && !fabric.troubles.ignored_on_links.contains(index))
            pausers.emplace(*pauser.place.host, index);
    }
    if (pausers.empty()) return {};

    std::map<std::size_t, PausingNic> by_pauser;
    const auto add = [&](const FlowKind& kind, const Occurrences& packets, std::span<const ConnectionId> connections,
                         std::uint64_t unlisted) {
        for (auto [entry, end] = pausers.equal_range(kind.path.destination); entry != end; ++entry) {
            if (!fabric.pausers[entry->second].applies_to(kind.path)) continue;
            PausingNic& nic = by_pauser[entry->second];
            nic.host = kind.receiver;
            nic.connections.insert(nic.connections.end(), connections.begin(), connections.end());
            nic.unlisted_connections += unlisted;
            nic.packets.add(packets);
        }
    };
    for (const auto& [kind, sum] : fabric.released.sums())
        add(kind, sum.packets, sum.transfer.connections, sum.transfer.unlisted_connections);
    fabric.for_each_data_flow([&](const Flow& flow) {
        add(FlowKind::of(flow), packets_of(flow.traffic), std::array{flow.connection.value()}, 0);
    });

    std::vector<PausingNic> nics;
    for (auto& [index, nic] : by_pauser) {
        const Pauser& pauser = fabric.pausers[index];
        nic.pause_frames = pauser.frames;
        nic.first_pause = pauser.first_frame;
        nic.paused = pauser.paused(nic.packets.first.time, nic.packets.last);
        nics.push_back(std::move(nic));
    }
    return nics;
}

}  // namespace

Occurrences packets_of(const Traffic& traffic) {
    return {traffic.packets, traffic.first, traffic.last};
}

void add_flow_to(Transfer& transfer, const Flow& flow) {
    const Traffic& traffic = flow.traffic;
    const auto depth = static_cast<std::uint64_t>(flow.recovery().retransmissions().reordering().depth);
    transfer.connections.push_back(flow.connection.value());
    transfer.add({.packets = {traffic.packets, traffic.first, traffic.latest_payload},
                  .bytes = traffic.bytes,
                  .messages = traffic.messages,
                  .is_scattered = 2 * depth * traffic.messages >= traffic.packets});
}

std::vector<CapturedFlow> find_troubled_flows(const Fabric& fabric) {
    std::vector<CapturedFlow> all;
    fabric.for_each_data_flow([&](const Flow& flow) {
        const Traffic& traffic = flow.traffic;
        const CongestionSigns& signs = *traffic.congestion;
        const Occurrences cnps = cnps_for(traffic, returned_traffic(flow));
        if (!signs.latest_slowdown && signs.pauses.empty() && cnps.count == 0) return;
        CapturedFlow troubled{{.sender = traffic.sender,
                               .receiver = traffic.receiver,
                               .connection = flow.connection.value(),
                               .packets = packets_of(traffic),
                               .marks = signs.marks,
                               .cnps = cnps,
                               .rate_after_congestion = cnp_response_of(traffic, returned_traffic(flow)).rate_after,
                               .packets_before_retry = signs.packets_before_retry},
                              FlowKind::of(flow)};
        troubled.could_show_cnps = could_show_cnps(flow);
        if (const auto wait = signs.stopped_by ? std::nullopt : longest_wait_of(flow, fabric.pausers)) {
            troubled.pauses = wait->pauses;
            troubled.paused = wait->length;
            troubled.is_paused_by_nic = wait->pauser->place.host.has_value();
        }
        add_losses(troubled, flow);
        if (troubled.marks.count + cnps.count + troubled.losses > 0 || troubled.is_paused()) all.push_back(troubled);
    });
    return all;
}

/// Elsewhere than on a NIC's own link, packets continue until the switches' queues are full.
std::set<std::size_t> find_pausers_ignored_on_links(const Fabric& fabric) {
    std::set<std::size_t> ignored;
    if (fabric.pausers.empty()) return ignored;
    fabric.for_each_data_flow([&](const Flow& flow) {
        for (const PauseEffect& effect : flow.traffic.congestion->pauses) {
            const Pauser& pauser = fabric.pausers[effect.pauser];
            if (flow.traffic.destination_mac == pauser.mac && pauser.is_ignored_by(flow, effect))
                ignored.insert(effect.pauser);
        }
    });
    return ignored;
}

Measurements measure(const Fabric& fabric) {
    const std::vector<CapturedFlow>& troubled = fabric.troubles.flows;
    Measurements measurements{.transfers = measure_transfers(fabric),
                              .troubled = std::vector<TroubledFlow>(troubled.begin(), troubled.end()),
                              .pausing_nics = measure_pausing_nics(fabric)};
    std::ranges::transform(fabric.hosts.hosts().subspan(1), std::back_inserter(measurements.hosts), measure_host);
    return measurements;
}

}  // namespace rdmascope::fabric
