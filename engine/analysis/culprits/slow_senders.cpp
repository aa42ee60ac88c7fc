// In a collective every host ends up as slow as the slowest. The origin is the host that is slow or late although it
// has the data; the others send at their full rate as soon as their data arrives.

#include <fmt/format.h>

#include <set>

#include "engine/analysis/culprits/culprits.hpp"

namespace rdmascope {

constexpr RootCauseKind root_causes::slow_sender{
    .id = "slow-sender",
    .title = "One host sends more slowly than its peers",
    .explanation =
        "Within messages, a host sends at less than 65% of the median rate of at least two other hosts, and no pause, "
        "mark, CNP, loss or other sender explains that. It is likely if other hosts pass on the same amount of data "
        "and so wait for this host, and possible if they only do the same amount of work."};

constexpr RootCauseKind root_causes::late_sender{
    .id = "late-sender",
    .title = "One host starts its messages later than its peers",
    .explanation =
        "In a collective, one host is idle again and again after its data has arrived, for at least 4 times as long as "
        "the hosts that wait for it. Its link is fast enough, so the delay is in its application, CPU or GPU."};

namespace fabric {
namespace {

/// A slow host's median rate, and the rate of its fastest runs, are below these shares of its peers' median rate.
constexpr double slow_share = 0.65;
constexpr double slow_share_at_best = 0.8;
constexpr std::uint64_t min_free_runs = 3;
constexpr std::size_t min_peers = 2;
constexpr double much_faster = 3;

/// A late host is idle at least this often, for this share of its time, and this many times as long as its peers.
constexpr std::uint64_t min_delays = 4;
constexpr double min_idle_share = 0.2;
constexpr int late_factor = 4;

/// A shorter delay may be the latency between the capture point and the host.
constexpr Duration min_delay = std::chrono::microseconds{20};

/// Only the worst suspects are examined, so that the work stays linear.
constexpr std::size_t max_suspects = 32;

/// The steps of a collective move about the same amount of data over every link, for about the same time.
bool are_in_step(const Transfer& one, const Transfer& other) {
    const Duration shared =
        std::min(one.packets.last, other.packets.last) - std::max(one.packets.first.time, other.packets.first.time);
    return one.bytes <= 2 * other.bytes && other.bytes <= 2 * one.bytes &&
           2 * shared >= std::min(one.packets.span(), other.packets.span());
}

/// Paths to different receivers differ in latency. That stretches a host's short bursts where they are captured.
bool has_short_messages(const Transfer& sent, double rate) {
    constexpr Duration path_skew = std::chrono::microseconds{2};
    return static_cast<double>(sent.bytes) * 8 / rate < seconds_in(path_skew) * static_cast<double>(sent.messages);
}

/// Who sends to whom.
class TransferGraph {
public:
    explicit TransferGraph(const Measurements& measurements)
        : transfers_(measurements.hosts.size()), totals_(transfers_.size()) {
        for (const Transfer& transfer : measurements.transfers) {
            transfers_.at(raw(transfer.sender)).emplace(transfer.receiver, transfer);
            totals_.at(raw(transfer.sender)).add(transfer);
        }
    }

    const std::map<HostId, Transfer>& from(HostId host) const { return transfers_[raw(host)]; }

    const std::pair<const HostId, Transfer>& largest_from(HostId host) const {
        return *std::ranges::max_element(from(host), {}, [](const auto& it) { return it.second.bytes; });
    }

    const Transfer& all_from(HostId host) const { return totals_[raw(host)]; }

    /// The other hosts that do about the same work at about the same time.
    std::size_t count_peers_of(HostId host) const {
        const Transfer& largest = largest_from(host).second;
        std::size_t peers = 0;
        for (std::size_t index = 0; index < totals_.size(); ++index) {
            const auto peer = static_cast<HostId>(index);
            if (peer == host || from(peer).empty()) continue;
            if (are_in_step(all_from(peer), all_from(host)) || are_in_step(largest_from(peer).second, largest)) ++peers;
        }
        return peers;
    }

    /// The hosts that get data from `origin`, directly or through each other, and that send in step with it. The
    /// nearest come first.
    std::vector<HostId> waiting_for(HostId origin) const {
        const Transfer& pattern = largest_from(origin).second;
        const auto is_in_step = [&](const auto& it) { return are_in_step(it.second, pattern); };
        std::vector<HostId> found{origin};
        std::set<HostId> seen{origin};
        for (std::size_t next = 0; next < found.size(); ++next) {
            for (const auto& edge : from(found[next])) {
                if (is_in_step(edge) && seen.insert(edge.first).second &&
                    std::ranges::any_of(from(edge.first), is_in_step))
                    found.push_back(edge.first);
            }
        }
        found.erase(found.begin());
        return found;
    }

private:
    std::vector<std::map<HostId, Transfer>> transfers_;
    std::vector<Transfer> totals_;
};

template <typename Value>
Value median_of(std::vector<Value> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

/// The hosts whose value is above `threshold`, the highest first.
template <typename Value>
std::vector<HostId> worst_above(Value threshold, std::vector<std::pair<Value, HostId>> hosts) {
    std::ranges::sort(hosts, std::greater{});
    std::vector<HostId> worst;
    for (const auto& [value, host] : hosts) {
        if (value > threshold && worst.size() < max_suspects) worst.push_back(host);
    }
    return worst;
}

struct SlowHosts {
    std::vector<HostId> hosts;
    double usual_rate = 0;
};

SlowHosts find_slow_hosts(std::span<const MeasuredHost> hosts) {
    std::vector<double> rates;
    for (const MeasuredHost& host : hosts) {
        if (const auto rate = host.burst_rate) rates.push_back(*rate);
    }
    if (rates.size() <= min_peers) return {};
    const double usual = median_of(rates);
    std::vector<std::pair<double, HostId>> slowdowns;
    for (std::size_t index = 0; index < hosts.size(); ++index) {
        const MeasuredHost& host = hosts[index];
        if (host.burst_rate && host.free_runs >= min_free_runs && host.fast_rate < slow_share_at_best * usual)
            slowdowns.emplace_back(usual / host.burst_rate.value(), static_cast<HostId>(index));
    }
    return {worst_above(1 / slow_share, std::move(slowdowns)), usual};
}

/// The median stands for every delay, so that a few long breaks between the phases of a job do not count.
Duration idle_time_of(const MeasuredHost& host) {
    // A result that merge reads may hold any count.
    const auto delays = static_cast<std::int64_t>(std::min<std::uint64_t>(host.delays, INT64_MAX));
    return host.delays < min_delays ? Duration{} : multiplied(host.median_delay, delays);
}

std::vector<HostId> find_late_hosts(const Measurements& measurements) {
    std::set<HostId> all_senders;
    for (const Transfer& transfer : measurements.transfers) all_senders.insert(transfer.sender);
    std::vector<Duration> times;
    std::vector<std::pair<Duration, HostId>> senders;
    for (const HostId host : all_senders) {
        times.push_back(idle_time_of(measurements[host]));
        if (measurements[host].median_delay >= min_delay) senders.emplace_back(times.back(), host);
    }
    if (times.size() <= min_peers + 1) return {};
    return worst_above(multiplied(median_of(times), late_factor), std::move(senders));
}

std::string describe_waiting(std::span<const HostId> waiting, const Cluster& cluster) {
    if (waiting.size() == 1) return fmt::format("{} waits for its data.", cluster.show(waiting[0]));
    return fmt::format("{} other hosts wait for its data: first {}, and then {}.", waiting.size(),
                       cluster.show(waiting[0]), cluster.show(waiting[1]));
}

RootCause blame_origin(const RootCauseKind& kind, HostId host, const TransferGraph& graph, const Cluster& cluster) {
    const Transfer& sent = graph.all_from(host);
    return {.kind = &kind,
            .harm = Harm::slowed,
            .culprit = cluster[host].address,
            .connections = sent.connections,
            .frames = {sent.packets.first.frame},
            .unlisted_connections = sent.unlisted_connections};
}

/// A host that only sends to a slow host may be held back by that host's link.
std::optional<HostId> slow_receiver_of(HostId host, const SlowHosts& slow, const TransferGraph& graph) {
    const auto& [receiver, transfer] = graph.largest_from(host);
    const bool is_held_back =
        std::ranges::count(slow.hosts, receiver) > 0 && 2 * transfer.bytes > graph.all_from(host).bytes;
    return is_held_back ? std::optional{receiver} : std::nullopt;
}

std::optional<RootCause> blame_slow_host(HostId host, const SlowHosts& slow, const TransferGraph& graph,
                                         const Cluster& cluster) {
    const auto receiver = slow_receiver_of(host, slow, graph);
    if (receiver && slow_receiver_of(*receiver, slow, graph) != host) return std::nullopt;

    const std::vector<HostId> waiting = graph.waiting_for(host);
    const Transfer& largest = graph.largest_from(host).second;
    if (graph.count_peers_of(host) < min_peers || largest.is_scattered) return std::nullopt;

    const double rate = cluster[host].burst_rate.value();
    if (graph.from(host).size() > 1 && has_short_messages(graph.all_from(host), rate)) return std::nullopt;
    RootCause cause = blame_origin(root_causes::slow_sender, host, graph, cluster);
    cause.certainty = waiting.empty() ? Certainty::possible : Certainty::likely;
    cause.time_lost =
        std::chrono::duration_cast<Duration>(graph.all_from(host).packets.span() * (1 - rate / slow.usual_rate)) *
        (std::ssize(waiting) + 1);
    cause.message = fmt::format(
        "Within messages, {} sends at {}, while its peers send at {}. No pause, mark or other sender in the capture "
        "explains that.",
        cluster.show(host), show_rate(rate), show_rate(slow.usual_rate));
    if (!waiting.empty()) cause.message += " " + describe_waiting(waiting, cluster);
    const auto sends_to_it = [&](HostId other) { return slow_receiver_of(other, slow, graph) == host; };
    if (const auto sender = std::ranges::find_if(slow.hosts, sends_to_it); sender != slow.hosts.end())
        cause.message +=
            fmt::format(" {} is also slow when it sends to this host, so the link is slow in both directions.",
                        cluster.show(*sender));
    cause.check = fmt::format("On {}, check the link speed, the NIC's PCIe width and speed, and any rate limit.",
                              cluster.show(host));
    if (graph.from(host).size() == 1)
        cause.check += fmt::format(" If those are right, check the path to {}, and that host.",
                                   cluster.show(graph.largest_from(host).first));
    return cause;
}

std::optional<RootCause> blame_late_host(HostId host, const TransferGraph& graph, const Cluster& cluster) {
    if (graph.from(host).empty()) return std::nullopt;
    const MeasuredHost& late = cluster[host];
    const Transfer& sent = graph.largest_from(host).second;
    const Duration idle = idle_time_of(late);
    if (share_of(idle, sent.packets.span()) < min_idle_share) return std::nullopt;

    const std::vector<HostId> waiting = graph.waiting_for(host);
    const auto is_prompt = [&](HostId other) { return idle_time_of(cluster[other]) < idle / late_factor; };
    // Only a host that passes the same data on to a third host, and ends no sooner, has visibly waited. The clients of
    // a server do not, and neither do the other clients beside a slow client.
    const auto is_passed_on = [&](const auto& edge) {
        const Transfer& transfer = edge.second;
        return edge.first != host &&
               10 * std::min(transfer.bytes, sent.bytes) >= 9 * std::max(transfer.bytes, sent.bytes) &&
               std::chrono::abs(transfer.packets.last - sent.packets.last) < sent.packets.span() / 4;
    };
    const auto follows = [&](HostId other) {
        return is_prompt(other) && std::ranges::any_of(graph.from(other), is_passed_on);
    };
    if (std::ranges::count_if(waiting, follows) < std::ptrdiff_t{min_peers} ||
        2 * std::ranges::count_if(waiting, is_prompt) <= std::ssize(waiting))
        return std::nullopt;

    RootCause cause = blame_origin(root_causes::late_sender, host, graph, cluster);
    cause.time_lost = idle * (std::ssize(waiting) + 1);
    cause.message = fmt::format(
        "{} was idle {}, for a median of {}, after its data had arrived. Its peers send without such a delay. {}",
        cluster.show(host), times(late.delays), show_time(late.median_delay), describe_waiting(waiting, cluster));
    cause.check =
        fmt::format("On {}, look for a throttled GPU or CPU, a competing process, or a larger share of the work.",
                    cluster.show(host));
    return cause;
}

}  // namespace

void find_slow_senders(const Cluster& cluster, std::vector<RootCause>& out) {
    const SlowHosts slow = find_slow_hosts(cluster.hosts);
    const std::vector<HostId> late = find_late_hosts(cluster);
    if (slow.hosts.empty() && late.empty()) return;

    const TransferGraph graph{cluster};
    // The slowest host comes first. A host that waits for it, and is much faster, does not limit the job.
    std::map<HostId, double> awaited_rates;
    for (const HostId host : slow.hosts) {
        const double rate = cluster[host].burst_rate.value();
        const auto awaited = awaited_rates.find(host);
        if (graph.from(host).empty() || (awaited != awaited_rates.end() && rate > much_faster * awaited->second))
            continue;
        auto cause = blame_slow_host(host, slow, graph, cluster);
        if (!cause) continue;
        out.push_back(std::move(*cause));
        for (const HostId other : graph.waiting_for(host)) awaited_rates.try_emplace(other, rate);
    }
    // A host that waits for a retransmission or a pause is idle too.
    std::set<HostId> hindered = cluster.hindered;
    hindered.insert(slow.hosts.begin(), slow.hosts.end());
    for (const TroubledFlow& flow : cluster.troubled) {
        if (flow.losses > 0 || flow.is_paused()) hindered.insert(flow.sender);
    }
    // So is a host whose data is held up on its way, and another root cause then blames that host.
    std::set<Address> blamed;
    for (const RootCause& cause : out) {
        const Address* culprit = cause.culprit ? std::get_if<Address>(&*cause.culprit) : nullptr;
        if (culprit != nullptr) blamed.insert(*culprit);
    }
    for (const HostId host : late) {
        if (hindered.contains(host) || blamed.contains(cluster[host].address)) continue;
        if (auto cause = blame_late_host(host, graph, cluster)) out.push_back(std::move(*cause));
    }
}

}  // namespace fabric
}  // namespace rdmascope
