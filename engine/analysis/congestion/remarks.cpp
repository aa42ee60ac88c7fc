#include "engine/analysis/congestion/remarks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <unordered_map>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t many_connections = 4;

/// Stalls are together if they begin this close to each other. One in so many of the open connections must join.
constexpr Duration stall_spread = std::chrono::milliseconds{5};
constexpr std::size_t one_in = 10;
constexpr std::size_t max_stall_remarks = 5;

/// Such as "DSCP 26, priority 3".
std::string class_of(const Traffic& traffic) {
    return fmt::format("DSCP {}, priority {}", traffic.dscp.value_or(0), priority_of(traffic).value_or(0));
}

/// A pause that is renewed for this long is a storm.
constexpr Duration min_storm = std::chrono::milliseconds{100};

/// What the connections of a paused priority did.
struct Reactions {
    std::vector<ConnectionId> concerned;
    std::set<std::string> classes;  ///< of those that waited
    std::size_t waited = 0;
    std::size_t went_on = 0;
    std::size_t fell_silent = 0;  ///< in a storm that outlasts the capture
};

Reactions reactions_to(std::span<const Pauser> pausers, std::size_t index, const ConnectionTable& table,
                       Time capture_end) {
    const Pauser& pauser = pausers[index];
    const bool storm_outlasts = pauser.longest().length() >= min_storm && pauser.longest().until >= capture_end;
    Reactions reactions;
    for (const Connection& connection : table.connections()) {
        bool waited = false;
        bool went_on = false;
        bool fell_silent = false;
        for (std::size_t sender = 0; sender < 2; ++sender) {
            const Traffic& traffic = connection.traffic_from(sender);
            if (!pauser.applies_to(traffic, connection.addresses.at(1 - sender))) continue;
            fell_silent |= storm_outlasts && std::chrono::abs(traffic.last - pauser.longest().from.time) < min_storm;
            const auto effect = std::ranges::find(traffic.pauses, index, &PauseEffect::pauser);
            if (effect == traffic.pauses.end()) continue;
            went_on |= effect->ignored > effect->waited;
            if (!pauser.held_up(traffic, *effect)) continue;
            waited = true;
            reactions.classes.insert(class_of(traffic));
        }
        if (!waited && !went_on && !fell_silent) continue;
        reactions.concerned.push_back(connection.id);
        std::size_t& otherwise = went_on ? reactions.went_on : reactions.fell_silent;
        ++(waited ? reactions.waited : otherwise);
    }
    return reactions;
}

std::string describe(const Reactions& reactions) {
    std::vector<std::string> sentences;
    if (reactions.waited > 0)
        sentences.push_back(fmt::format("The pauses stop {} ({}).", counted(reactions.waited, "connection"),
                                        fmt::join(reactions.classes, "; ")));
    if (reactions.fell_silent > 0)
        sentences.push_back(fmt::format("{} of that priority stopped sending when the storm began, and may be waiting.",
                                        counted(reactions.fell_silent, "connection")));
    if (reactions.went_on > 0)
        sentences.push_back(
            fmt::format("{} continued to send. Either the pause is for another link or priority, or the sender ignores "
                        "it, or the link is faster and the pause is shorter.",
                        counted(reactions.went_on, "connection")));
    return sentences.empty() ? "No connection in the capture visibly waits long for these pauses."
                             : fmt::format("{}", fmt::join(sentences, " "));
}

std::string describe_storm(const Pauser& pauser, Time capture_end) {
    const Pauser::Stretch& longest = pauser.longest();
    const Duration length = std::min(longest.until, capture_end) - longest.from.time;
    if (length < min_storm) return "";
    return fmt::format("From frame {} on, the port pauses for {} without a break{}. This is a pause storm. ",
                       longest.from.frame, show_time(length),
                       longest.until >= capture_end ? ", until the capture ends" : "");
}

/// What all of them have in common, as a sentence.
std::string common_ground(const ConnectionTable& table, std::span<const ConnectionId> ids) {
    std::vector<std::string> hosts;
    for (const Address& candidate : table[ids.front()].addresses) {
        const auto has_host = [&](ConnectionId id) { return std::ranges::count(table[id].addresses, candidate) > 0; };
        if (std::ranges::all_of(ids, has_host)) hosts.push_back(to_string(candidate));
    }
    if (hosts.empty()) return "They have no host in common. Look for a link flap, a faulty switch or a pause storm.";
    if (hosts.size() == 1) return fmt::format("All have {} at one end. Check that host and its link.", hosts[0]);
    return fmt::format("All are between {}. Check those hosts and the path between them.", fmt::join(hosts, " and "));
}

/// Tells how many connections were open at a time.
class Census {
public:
    explicit Census(const ConnectionTable& table) {
        for (const Connection& connection : table.connections()) {
            if (!connection.is_reliable()) continue;
            const Connection::Life life = connection.life();
            starts_.push_back(life.first_time);
            ends_.push_back(life.last_time);
        }
        std::ranges::sort(starts_);
        std::ranges::sort(ends_);
    }

    std::size_t open_within(Time from, Time until) const {
        return static_cast<std::size_t>((std::ranges::upper_bound(starts_, until) - starts_.begin()) -
                                        (std::ranges::lower_bound(ends_, from) - ends_.begin()));
    }

private:
    std::vector<Time> starts_;
    std::vector<Time> ends_;
};

/// A sender and its receiver.
using Route = std::pair<Address, Address>;

struct PortUse {
    std::uint16_t port = 0;
    ConnectionId connection{};
};

std::map<Route, std::vector<PortUse>> port_uses_by_route(const ConnectionTable& table) {
    using Hash = decltype([](const Route& route) noexcept { return route_hash(route.first, route.second); });
    std::unordered_map<Route, std::vector<PortUse>, Hash> uses;
    for (const Connection& connection : table.connections()) {
        for (std::size_t sender = 0; sender < 2 && connection.service != Service::ud; ++sender) {
            const Route route{connection.addresses.at(sender), connection.addresses.at(1 - sender)};
            if (const auto port = connection.traffic_from(sender).source_port)
                uses[route].push_back({*port, connection.id});
        }
    }
    return {std::move_iterator{uses.begin()}, std::move_iterator{uses.end()}};
}

}  // namespace

std::span<const Term> all_remark_kinds() {
    static constexpr auto kinds = std::to_array<Term>({
        {"pause", "A port sends pause frames",
         "There is one remark for each port and priority. It says for how long the port pauses, and which connections "
         "wait or continue to send. A pause of 100 ms or more without a break is called a pause storm. The length of a "
         "pause depends on the link speed, so give --link-speed."},
        {"stall", "Many connections stall at the same time",
         "At least 4 connections time out or wait together, and they are at least a tenth of the open connections, or "
         "16. For example, it takes 10 of 100 open connections, and 16 of 1000. The remark names the hosts that they "
         "have in common."},
        {"source-port", "Many connections share one UDP source port",
         "At least 4 connections between two hosts, and more than half of all between them, use the same UDP source "
         "port. So they all take one ECMP or bond path. To spread them, give each QP its own flow label."},
        {"sampled", "The capture holds sFlow samples",
         "A switch samples only a few packets. Each sample is checked on its own, and the gaps between samples are not "
         "losses. The remark lists the NAKs, CNPs and drop notifications among the samples."},
    });
    static_assert(kinds.size() == raw(RemarkKind::sampled) + 1);
    return kinds;
}

std::string_view to_string(RemarkKind kind) {
    return all_remark_kinds()[raw(kind)].id;
}

std::vector<Remark> remark_on_pauses(const ConnectionTable& table, const PauseTracker& pauses, Time from, Time until) {
    std::vector<Remark> remarks;
    for (const Pauser& pauser : pauses.pausers()) {
        const Reactions reactions = reactions_to(pauses.pausers(), remarks.size(), table, until);
        Remark& remark = remarks.emplace_back(Remark{RemarkKind::pause, pauser.first_frame, reactions.concerned});
        std::string who = pauser.mac ? to_string(*pauser.mac) : "A port";
        if (pauser.host) who += fmt::format(", the port that {} sends from,", to_string(*pauser.host));
        const Duration paused = pauser.paused(from, until);
        remark.message =
            fmt::format("{} pauses {} with {}, for {}: {} of the capture's time at {}{}. {}", who,
                        pauser.priority ? fmt::format("priority {}", *pauser.priority) : "all priorities",
                        counted(pauser.frames, pauser.priority ? "PFC frame" : "PAUSE frame"), show_time(paused),
                        show_share(share_of(paused, until - from)), pauses.is_speed_assumed() ? "an assumed " : "",
                        show_rate(pauses.link_speed()), describe_storm(pauser, until) + describe(reactions));
    }
    return remarks;
}

std::vector<Remark> remark_on_stalls(const ConnectionTable& table, std::vector<ConnectionStall> stalls) {
    if (stalls.size() < many_connections) return {};
    const auto began = [](const ConnectionStall& stall) { return stall.from.time; };
    std::ranges::stable_sort(stalls, {}, began);
    const Census census{table};
    const auto spread_from = [&](auto first) {
        return std::ranges::upper_bound(
            first, stalls.end(), began(*first) + std::max(stall_spread, (first->until - began(*first)) / 2), {}, began);
    };

    std::vector<Remark> remarks;
    for (auto first = stalls.begin(); first != stalls.end();) {
        const auto last = spread_from(first);
        const std::size_t open = census.open_within(began(*first), began(*std::prev(last)));
        const std::size_t needed =
            std::max(many_connections, std::min(open / one_in, many_connections * many_connections));
        std::set<ConnectionId> ids;
        Duration longest{};
        for (auto stall = first; stall != last && static_cast<std::size_t>(last - first) >= needed; ++stall) {
            ids.insert(stall->connection);
            longest = std::max(longest, stall->until - began(*stall));
        }
        if (ids.size() >= needed) {
            Remark& remark =
                remarks.emplace_back(Remark{RemarkKind::stall, first->from.frame, {ids.begin(), ids.end()}});
            remark.message = fmt::format(
                "{0} of {1} open connections stalled together for up to {3}, starting at frame {2}. {4}", ids.size(),
                std::max(open, ids.size()), remark.frame, show_time(longest), common_ground(table, remark.connections));
        }
        first = ids.empty() ? std::next(first) : last;
    }
    std::ranges::stable_sort(remarks, std::greater{}, [](const Remark& remark) { return remark.connections.size(); });
    remarks.resize(std::min(remarks.size(), max_stall_remarks));
    return remarks;
}

std::vector<Remark> remark_on_ports(const ConnectionTable& table) {
    std::vector<Remark> remarks;
    std::set<Route> told;
    for (const auto& [route, uses] : port_uses_by_route(table)) {
        // A port that most of them use is the median too.
        std::vector<PortUse> by_port = uses;
        const auto median = by_port.begin() + std::ssize(by_port) / 2;
        std::ranges::nth_element(by_port, median, {}, &PortUse::port);
        std::vector<ConnectionId> ids;
        for (const PortUse& use : uses) {
            if (use.port == median->port) ids.push_back(use.connection);
        }
        if (ids.size() < many_connections || ids.size() * 2 <= uses.size() ||
            !told.insert(std::minmax(route.first, route.second)).second)
            continue;
        remarks.push_back(
            {RemarkKind::source_port, table[ids.front()].life().first_frame, ids,
             fmt::format("{} of the {} connections between {} and {} share UDP source port {}, so they all take one "
                         "ECMP or bond path. To spread them, give each QP its own flow label.",
                         ids.size(), uses.size(), to_string(route.first), to_string(route.second), median->port)});
    }
    return remarks;
}

}  // namespace rdmascope
