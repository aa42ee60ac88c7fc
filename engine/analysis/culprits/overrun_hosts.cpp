// Follows congestion back to the host that cannot take what is sent to it, and tells culprit flows from victims.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/analysis/culprits/culprits.hpp"
#include "engine/analysis/culprits/incasts.hpp"

namespace rdmascope {
namespace {

constexpr std::array effects_of_an_incast{&root_causes::packet_loss};

/// A full queue may drop several retries in a row, which looks like a short outage.
constexpr std::array effects_during_an_incast{&root_causes::path_down};

}  // namespace

constexpr RootCauseKind root_causes::incast{
    .id = "incast",
    .title = "Several senders overrun one host",
    .explanation =
        "At least two hosts send to one host at the same time, and their packets are marked, paused or lost. Losses "
        "alone make it likely only if a sender lost nothing while it was alone, because a bad link loses packets too.",
    .effects = effects_of_an_incast,
    .effects_meanwhile = effects_during_an_incast};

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
void add_victims(RootCause& cause, HostId receiver, const Occurrences& congestion, Cluster& cluster) {
    std::size_t victims = 0;
    for (TroubledFlow& flow : cluster.troubled) {
        if (!flow.is_paused() || flow.is_pause_explained || flow.receiver == receiver || flow.is_paused_by_nic ||
            !overlap(flow.pauses, congestion))
            continue;
        flow.is_pause_explained = true;
        cause.connections.push_back(flow.connection);
        cause.time_lost += flow.paused;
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
        if (const auto rate = flow->rate_after_congestion; rate && flow->cnps.count > 0)
            rates.emplace_back(*rate, flow);
    }
    if (rates.size() < 2) return std::nullopt;
    std::ranges::stable_sort(rates, {}, [](const auto& it) { return it.first; });
    const UnfairShare share{rates.back().second, rates.back().first, rates[(rates.size() - 1) / 2].first};
    return share.rate >= unfair_factor * share.median_of_others ? std::optional{share} : std::nullopt;
}

std::optional<RootCause> blame_unfair_sender(const UnfairShare& share, const Cluster& cluster) {
    const TroubledFlow& flow = *share.flow;
    const MeasuredHost& sender = cluster[flow.sender];
    if (flow.cnps.count < min_ignored_cnps || share.rate < sender.full_rate / 2) return std::nullopt;
    return RootCause{
        .kind = &root_causes::cnp_ignored,
        .harm = Harm::slowed,
        .culprit = sender.address,
        .connections = {flow.connection},
        .frames = {flow.cnps.first.frame},
        .time_lost = flow.cnps.span(),
        .message = fmt::format("{} got {} from {}, and kept sending at {}. The other senders slowed "
                               "down to a median of {}.",
                               cluster.show(flow.sender), counted(flow.cnps.count, "CNP"), cluster.show(flow.receiver),
                               show_rate(share.rate), show_rate(share.median_of_others)),
        .check = fmt::format("Enable congestion control for this priority on {}, with the same settings as on the "
                             "other hosts. On mlx5, rp_cnp_handled must grow, and rp_cnp_ignored must not.",
                             cluster.show(flow.sender))};
}

RootCause blame_incast(const Incast& incast, const Cluster& cluster) {
    const Symptoms& symptoms = incast.symptoms;
    const std::string host = cluster.show(incast.receiver);
    RootCause cause{.kind = &root_causes::incast,
                    .certainty = incast.certainty,
                    .harm = Harm::slowed,
                    .culprit = cluster[incast.receiver].address,
                    .frames = {symptoms.all.first.frame},
                    .period = TimeWindow{symptoms.all.first.time, symptoms.all.last}};
    for (const TroubledFlow* flow : incast.flows) {
        // A sender that CNPs have slowed loses about as much time as they last.
        cause.time_lost += std::max({flow->time_lost, flow->paused, flow->cnps.span()});
        cause.connections.push_back(flow->connection);
    }
    cause.message =
        fmt::format("{} hosts send to {} at the same time, and overrun it for {}, starting {} into the capture: {}.",
                    symptoms.senders.size(), host, show_time(symptoms.all.span()),
                    show_time(std::max(symptoms.all.first.time - cluster.start, Duration{})), list_symptoms(symptoms));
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
void merge_if_everywhere(std::vector<RootCause>& causes, const Cluster& cluster) {
    std::set<std::optional<Culprit>> overrun;
    for (const RootCause& cause : causes) overrun.insert(cause.culprit);
    std::set<HostId> receivers;
    for (const Transfer& transfer : cluster.transfers) receivers.insert(transfer.receiver);
    if (overrun.size() < many_receivers || 2 * overrun.size() < receivers.size()) return;
    for (RootCause& cause : causes) {
        cause.culprit.reset();
        cause.message =
            fmt::format("{} of the {} receiving hosts are overrun, so no single host is to blame. For example, {}",
                        overrun.size(), receivers.size(), cause.message);
        cause.check =
            "Let each host send to fewer hosts at once, and check the ECN thresholds and buffers of the switches.";
    }
}

void find_slow_receivers(Cluster& cluster, std::vector<RootCause>& out) {
    // Where a class loses packets, the pauses are the smaller problem, and only show that PFC works.
    const auto lossy =
        by_receiver(cluster.troubled, [](const TroubledFlow& flow) { return flow.are_losses_explained; });
    std::size_t count = 0;
    for (const PausingNic& nic : cluster.pausing_nics) {
        const double share = share_of(nic.paused, nic.packets.span());
        if (nic.pause_frames < min_nic_pauses || share < min_nic_pause_share || lossy.contains(nic.host)) continue;

        const std::string host = cluster.show(nic.host);
        RootCause& cause = out.emplace_back(RootCause{
            .kind = &root_causes::slow_receiver,
            .harm = Harm::slowed,
            .culprit = cluster[nic.host].address,
            .connections = nic.connections,
            .frames = {nic.first_pause},
            .time_lost = nic.paused,
            .message = fmt::format("The NIC of {} pauses the traffic to it for {}, or {} of the time. So that host "
                                   "takes data more slowly than its link delivers the data.",
                                   host, show_time(nic.paused), show_share(share)),
            .check = fmt::format(
                "On {}, check the NIC's PCIe width and speed, the NUMA node of the buffers, and the IOMMU.", host),
            .unlisted_connections = nic.unlisted_connections});
        if (count++ < max_origins_of_pauses) add_victims(cause, nic.host, nic.packets, cluster);
    }
}

}  // namespace

void find_overrun_hosts(Cluster& cluster, std::vector<RootCause>& out) {
    find_slow_receivers(cluster, out);
    const std::vector<Incast> incasts = find_incasts(cluster);
    for (const Incast& incast : incasts) {
        for (TroubledFlow* flow : incast.flows) flow->is_pause_explained = true;
    }
    std::vector<RootCause> causes;
    for (const Incast& incast : incasts) {
        RootCause& cause = causes.emplace_back(blame_incast(incast, cluster));
        if (causes.size() <= max_origins_of_pauses && incast.symptoms.paused_flows > 0)
            add_victims(cause, incast.receiver, incast.symptoms.all, cluster);
        const auto share = find_unfair_share(incast);
        if (!share) continue;
        cause.message +=
            fmt::format(" The shares are unfair: {} gets {}, and the median is {}.", cluster.show(share->flow->sender),
                        show_rate(share->rate), show_rate(share->median_of_others));
        if (auto sender = blame_unfair_sender(*share, cluster)) out.push_back(std::move(*sender));
    }
    merge_if_everywhere(causes, cluster);
    std::ranges::move(causes, std::back_inserter(out));
}

}  // namespace fabric
}  // namespace rdmascope
