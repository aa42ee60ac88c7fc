// Follows congestion back to the host that cannot take what is sent to it, and tells culprit flows from victims.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/analysis/fabric/fabric_causes.hpp"
#include "engine/analysis/fabric/incasts.hpp"

namespace rdmascope {
namespace {

constexpr std::array effects_of_an_incast{&root_causes::packet_loss};

}  // namespace

constexpr RootCauseKind root_causes::incast{
    .id = "incast",
    .title = "Several senders overrun one host",
    .explanation =
        "At least two hosts send to one host at the same time, and their packets are marked, paused or lost. Losses "
        "alone make it likely only if a sender lost nothing while it was alone, because a bad link loses packets too.",
    .effects = effects_of_an_incast};

constexpr RootCauseKind root_causes::cnp_ignored{
    .id = "cnp-ignored",
    .title = "A sender does not slow down for CNPs",
    .explanation =
        "In an incast, one QP gets at least 8 CNPs and keeps at least half of its host's full rate, which is at least "
        "3 times the median rate of the other QPs that get CNPs."};

constexpr RootCauseKind root_causes::slow_receiver{
    .id = "slow-receiver",
    .title = "A host receives too slowly and pauses its senders",
    .explanation =
        "A host's own NIC pauses the traffic to it for at least a tenth of the time, with at least 4 pause frames. So "
        "the NIC cannot pass the data on to the host's memory as fast as the link delivers the data."};

namespace fabric {
namespace {

constexpr double unfair_factor = 3;
constexpr std::uint64_t min_ignored_cnps = 8;

/// A NIC is too slow if it sends this many pause frames, and pauses for this share of the time in which it receives.
constexpr std::uint64_t min_nic_pauses = 4;
constexpr double min_nic_pause_share = 0.1;

/// If this many hosts and at least half of all receivers are overrun, none of them is the culprit.
constexpr std::size_t many_receivers = 4;

/// Only the largest congestions are searched for victims, so that the work stays linear.
constexpr std::size_t max_origins_of_pauses = 16;

/// Adds the flows to other hosts that were paused meanwhile.
void add_victims(RootCause& cause, const Address& receiver, const Occurrences& congestion, Fabric& fabric) {
    std::size_t victims = 0;
    for (TroubledFlow& flow : fabric.troubled) {
        if (!flow.pause || flow.is_pause_explained || flow.flow->key.destination == receiver ||
            flow.pause->pauser->place.host || !overlap(flow.pause->pauses, congestion))
            continue;
        flow.is_pause_explained = true;
        cause.connections.push_back(flow.connection);
        cause.time_lost += flow.paused();
        ++victims;
    }
    if (victims > 0)
        cause.message += fmt::format(" The pauses also stopped {} to other hosts, which are only victims.",
                                     counted(victims, "connection"));
}

std::string list_symptoms(const Symptoms& symptoms) {
    std::vector<std::string> parts;
    if (symptoms.marks > 0) parts.push_back(counted(symptoms.marks, "congestion mark"));
    if (symptoms.cnps > 0) parts.push_back(counted(symptoms.cnps, "CNP"));
    if (symptoms.paused_flows > 0) parts.push_back(counted(symptoms.paused_flows, "paused connection"));
    if (symptoms.losses > 0)
        parts.push_back(fmt::format("{} loss{}", symptoms.losses, symptoms.losses > 1 ? "es" : ""));
    return fmt::format("{}", fmt::join(parts, ", "));
}

/// The QP that takes much more than its share of the receiver's link.
struct UnfairShare {
    const TroubledFlow* flow = nullptr;
    double rate = 0;
    double median_of_others = 0;
};

std::optional<UnfairShare> find_unfair_share(const Incast& incast) {
    std::vector<std::pair<double, const TroubledFlow*>> rates;
    for (const TroubledFlow* flow : incast.flows) {
        if (const auto rate = flow->cnp_response().rate_after; rate && flow->cnps.count > 0)
            rates.emplace_back(*rate, flow);
    }
    if (rates.size() < 2) return std::nullopt;
    std::ranges::stable_sort(rates, {}, [](const auto& it) { return it.first; });
    const UnfairShare share{rates.back().second, rates.back().first, rates[(rates.size() - 1) / 2].first};
    return share.rate >= unfair_factor * share.median_of_others ? std::optional{share} : std::nullopt;
}

std::optional<RootCause> blame_unfair_sender(const UnfairShare& share, const Fabric& fabric) {
    const TroubledFlow& flow = *share.flow;
    const Host& sender = fabric.hosts[flow.sender()];
    const double full_rate = std::max(sender.free_rates.reached_by(0.1), sender.hindered_rates.reached_by(0.1));
    if (flow.cnps.count < min_ignored_cnps || share.rate < full_rate / 2) return std::nullopt;
    return RootCause{
        .kind = &root_causes::cnp_ignored,
        .harm = Harm::slowed,
        .culprit = sender.address,
        .connections = {flow.connection},
        .frames = {flow.cnps.first.frame},
        .time_lost = flow.cnps.span(),
        .message =
            fmt::format("{} got {} from {}, starting at frame {}, and kept sending at {}. The other senders slowed "
                        "down to a median of {}.",
                        fabric.show(flow.sender()), counted(flow.cnps.count, "CNP"), fabric.show(flow.receiver()),
                        flow.cnps.first.frame, show_rate(share.rate), show_rate(share.median_of_others)),
        .check = fmt::format("Enable congestion control for this priority on {}, with the same settings as on the "
                             "other hosts. On mlx5, rp_cnp_handled must grow, and rp_cnp_ignored must not.",
                             fabric.show(flow.sender()))};
}

RootCause blame_incast(const Incast& incast, const Fabric& fabric) {
    const Symptoms& symptoms = incast.symptoms;
    const std::string host = fabric.show(incast.receiver);
    RootCause cause{.kind = &root_causes::incast,
                    .certainty = incast.certainty,
                    .harm = Harm::slowed,
                    .culprit = fabric.hosts[incast.receiver].address,
                    .frames = {symptoms.all.first.frame}};
    for (const TroubledFlow* flow : incast.flows) {
        // A sender that CNPs have slowed loses about as much time as they last.
        cause.time_lost += std::max({flow->time_lost, flow->paused(), flow->cnps.span()});
        cause.connections.push_back(flow->connection);
    }
    cause.message =
        fmt::format("{} hosts send to {} at the same time, and overrun it for {}, starting {} into the capture: {}.",
                    symptoms.senders.size(), host, show_time(symptoms.all.span()),
                    show_time(std::max(symptoms.all.first.time - fabric.start, Duration{})), list_symptoms(symptoms));
    cause.check = fmt::format("Let fewer hosts send to {} at once, or limit the data that each has in flight.", host);
    if (symptoms.marks + symptoms.cnps + symptoms.paused_flows == 0) {
        cause.message += " The capture holds no mark, CNP or pause that would slow the senders down.";
        cause.check += " Enable ECN or PFC for this traffic.";
    }
    if (incast.certainty == Certainty::possible) {
        cause.message += " A bad link at that host would look the same.";
        cause.check += " On its switch port, buffer discards show an incast, and CRC errors show a bad link.";
    }
    return cause;
}

/// For traffic such as all-to-all.
void merge_if_everywhere(std::vector<RootCause>& causes, const Fabric& fabric) {
    std::set<std::optional<Culprit>> overrun;
    for (const RootCause& cause : causes) overrun.insert(cause.culprit);
    const auto receivers =
        std::ranges::count_if(fabric.hosts.hosts(), [](const Host& host) { return host.latest_sender != HostId{}; });
    if (overrun.size() < many_receivers || 2 * std::ssize(overrun) < receivers) return;
    for (RootCause& cause : causes) {
        cause.culprit.reset();
        cause.message =
            fmt::format("{} of the {} receiving hosts are overrun, so no single host is to blame. For example, {}",
                        overrun.size(), receivers, cause.message);
        cause.check =
            "Let each host send to fewer hosts at once, and check the ECN thresholds and buffers of the switches.";
    }
}

/// The flows that a NIC's pauses apply to.
struct PausedTraffic {
    std::vector<ConnectionId> connections;
    Occurrences packets;
    bool is_ignored = false;
};

void add_flow(PausedTraffic& paused, const Flow& flow, const Pauser& pauser, std::size_t index) {
    const Traffic& traffic = flow.traffic;
    paused.connections.push_back(flow.connection.value());
    paused.packets.add({traffic.packets, traffic.first, traffic.last});
    // Elsewhere than on the NIC's own link, packets continue until the switches' queues are full.
    if (traffic.destination_mac != pauser.mac) return;
    for (const PauseEffect& effect : traffic.congestion->pauses)
        paused.is_ignored |= effect.pauser == index && pauser.is_ignored_by(flow, effect);
}

/// By the index of the pauser.
std::map<std::size_t, PausedTraffic> traffic_paused_by_nics(const Fabric& fabric) {
    std::multimap<Address, std::size_t> nics;
    for (std::size_t index = 0; index < fabric.pausers.size(); ++index) {
        const Pauser& pauser = fabric.pausers[index];
        if (pauser.place.host && pauser.frames >= min_nic_pauses && !pauser.storm(fabric.end))
            nics.emplace(*pauser.place.host, index);
    }
    // Where a class loses packets, the pauses are the smaller problem, and only show that PFC works.
    for (const TroubledFlow& flow : fabric.troubled) {
        if (flow.are_losses_explained) nics.erase(flow.flow->key.destination);
    }
    std::map<std::size_t, PausedTraffic> all;
    if (nics.empty()) return all;
    fabric.for_each_data_flow([&](const Flow& flow) {
        for (auto [nic, end] = nics.equal_range(flow.key.destination); nic != end; ++nic) {
            const Pauser& pauser = fabric.pausers[nic->second];
            if (pauser.applies_to(flow)) add_flow(all[nic->second], flow, pauser, nic->second);
        }
    });
    return all;
}

void find_slow_receivers(Fabric& fabric, std::vector<RootCause>& out) {
    std::size_t count = 0;
    for (auto& [index, traffic] : traffic_paused_by_nics(fabric)) {
        const Pauser& pauser = fabric.pausers[index];
        const Duration paused = pauser.paused(traffic.packets.first.time, traffic.packets.last);
        const double share = share_of(paused, traffic.packets.span());
        if (traffic.is_ignored || share < min_nic_pause_share) continue;

        const Address& host = pauser.place.host.value();
        RootCause& cause = out.emplace_back(RootCause{
            .kind = &root_causes::slow_receiver,
            .harm = Harm::slowed,
            .culprit = host,
            .connections = std::move(traffic.connections),
            .frames = {pauser.first_frame},
            .time_lost = paused,
            .message = fmt::format("The NIC of {} pauses the traffic to it for {}, or {} of the time, starting at "
                                   "frame {}. So that host takes data more slowly than its link delivers the data.",
                                   fabric.names.show(host), show_time(paused), show_share(share), pauser.first_frame),
            .check =
                fmt::format("On {}, check the NIC's PCIe width and speed, the NUMA node of the buffers, and the IOMMU.",
                            fabric.names.show(host))});
        if (count++ < max_origins_of_pauses) add_victims(cause, host, traffic.packets, fabric);
    }
}

}  // namespace

void find_overrun_hosts(Fabric& fabric, std::vector<RootCause>& out) {
    find_slow_receivers(fabric, out);
    const std::vector<Incast> incasts = find_incasts(fabric);
    for (const Incast& incast : incasts) {
        for (TroubledFlow* flow : incast.flows) flow->is_pause_explained = true;
    }
    std::vector<RootCause> causes;
    for (const Incast& incast : incasts) {
        RootCause& cause = causes.emplace_back(blame_incast(incast, fabric));
        if (causes.size() <= max_origins_of_pauses && incast.symptoms.paused_flows > 0)
            add_victims(cause, fabric.hosts[incast.receiver].address, incast.symptoms.all, fabric);
        const auto share = find_unfair_share(incast);
        if (!share) continue;
        cause.message +=
            fmt::format(" The shares are unfair: {} gets {}, and the median is {}.", fabric.show(share->flow->sender()),
                        show_rate(share->rate), show_rate(share->median_of_others));
        if (auto sender = blame_unfair_sender(*share, fabric)) out.push_back(std::move(*sender));
    }
    merge_if_everywhere(causes, fabric);
    std::ranges::move(causes, std::back_inserter(out));
}

}  // namespace fabric
}  // namespace rdmascope
