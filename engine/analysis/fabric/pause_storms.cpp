// Ports that pause without a break, the port that began it, and switches that pause each other in a circle.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/analysis/congestion/pause_remarks.hpp"
#include "engine/analysis/fabric/fabric_causes.hpp"

namespace rdmascope {
namespace {

constexpr std::array effects_of_a_storm{&root_causes::packet_loss, &root_causes::path_down};

}  // namespace

constexpr RootCauseKind root_causes::pause_storm{
    .id = "pause-storm",
    .title = "A pause storm stops the traffic",
    .explanation =
        "A port pauses a priority for 100 ms or more without a break. Pauses spread from switch to switch, so storms "
        "at the same time are one entry. It blames the NIC that pauses, or else the port that began first.",
    .effects = effects_of_a_storm};

constexpr RootCauseKind root_causes::pause_cycle{
    .id = "pause-cycle",
    .title = "Switches pause each other in a cycle",
    .explanation =
        "Pause storms at the same time form a cycle of switches, each of which waits for the next. This is a PFC "
        "deadlock. LLDP frames or --topology must say which switch each port belongs to.",
    .effects = effects_of_a_storm};

namespace fabric {
namespace {

struct Storm : Pauser::Stretch {
    const Pauser* pauser = nullptr;
    std::span<const ConnectionId> stopped;

    bool overlaps(const Storm& other) const { return from.time <= other.until && other.from.time <= until; }
    const PortLabel& label() const { return pauser->place.label; }
};

/// The storms of NICs come first, and then the earliest. A storm that only a guess at the link speed supports needs a
/// connection that it has stopped.
std::vector<Storm> storms_in(const Fabric& fabric) {
    std::vector<Storm> storms;
    for (const auto& [index, stopped] : fabric.troubles.stopped) {
        const Pauser& pauser = fabric.pausers[index];
        const auto stretch = pauser.storm(fabric.end);
        if (!stretch) continue;
        const bool is_doubtful = stretch->needs_slower_link ||
                                 (pauser.speed().is_assumed() && fabric.troubles.ignored_pausers.contains(index));
        if (!stopped.empty() || !is_doubtful) storms.push_back({*stretch, &pauser, stopped});
    }
    std::ranges::stable_sort(storms, {},
                             [](const Storm& it) { return std::pair{!it.pauser->place.host, it.from.time}; });
    return storms;
}

/// Searches depth first for a way from the end of `path` back into it. On success, `path` is the cycle.
bool close_cycle(std::vector<const Storm*>& path, std::span<const Storm> storms, std::set<std::string>& visited) {
    const Storm& last = *path.back();
    const auto start = std::ranges::find(path, last.label().peer, [](const Storm* it) { return it->label().device; });
    if (start != path.end()) {
        path.erase(path.begin(), start);
        return true;
    }
    if (!visited.insert(last.label().peer).second) return false;
    for (const Storm& next : storms) {
        if (next.label().device != last.label().peer || next.label().peer.empty() || !next.overlaps(last) ||
            next.pauser->priority != last.pauser->priority)
            continue;
        path.push_back(&next);
        if (close_cycle(path, storms, visited)) return true;
        path.pop_back();
    }
    return false;
}

std::vector<const Storm*> find_cycle(std::span<const Storm> storms) {
    std::set<std::string> visited;
    for (const Storm& storm : storms) {
        std::vector path{&storm};
        if (!storm.label().device.empty() && !storm.label().peer.empty() && close_cycle(path, storms, visited))
            return path;
    }
    return {};
}

/// Without its text. `storms` are the origin and what has spread from it.
RootCause cause_of_storms(const RootCauseKind& kind, const Storm& origin, std::span<const Storm> storms) {
    RootCause cause{.kind = &kind,
                    .certainty = origin.needs_slower_link ? Certainty::likely : Certainty::proven,
                    .harm = Harm::slowed,
                    .frames = {origin.from.frame},
                    .period = TimeWindow{origin.from.time, origin.until}};
    if (origin.pauser->mac) cause.culprit = *origin.pauser->mac;
    if (origin.pauser->place.host) cause.culprit = *origin.pauser->place.host;
    std::set<ConnectionId> stopped;
    for (const Storm& storm : storms) stopped.insert(storm.stopped.begin(), storm.stopped.end());
    cause.connections.assign(stopped.begin(), stopped.end());
    cause.time_lost = origin.length() * std::max<std::int64_t>(std::ssize(stopped), 1);
    return cause;
}

std::string describe_stopped(const RootCause& cause) {
    return cause.connections.empty()
               ? "No connection in the capture visibly waits for it."
               : fmt::format("{} stopped sending.", counted(cause.connections.size(), "connection"));
}

RootCause blame_cycle(std::span<const Storm* const> cycle, std::span<const Storm> storms) {
    const Storm& first = **std::ranges::min_element(cycle, {}, [](const Storm* it) { return it->from.time; });
    RootCause cause = cause_of_storms(root_causes::pause_cycle, first, storms);
    cause.certainty = Certainty::likely;
    std::vector<std::string> links;
    links.reserve(cycle.size());
    for (const Storm* storm : cycle)
        links.push_back(fmt::format("{} pauses {}", storm->label().device, storm->label().peer));
    cause.message = fmt::format(
        "Starting at frame {}, {} switches pause {} in a cycle for {}: {}. Each waits for another, which is a PFC "
        "deadlock. {}",
        first.from.frame, cycle.size(), describe_priority(*first.pauser), show_time(first.length()),
        fmt::join(links, ", "), describe_stopped(cause));
    cause.check =
        "Enable the PFC watchdog on these switches. Then look for the route that closes the cycle, such as a routing "
        "loop or a detour around a failed link.";
    return cause;
}

RootCause blame_storm(std::span<const Storm> storms, const Fabric& fabric) {
    const Storm& origin = storms.front();
    const Pauser& pauser = *origin.pauser;
    RootCause cause = cause_of_storms(root_causes::pause_storm, origin, storms);
    std::vector<std::string> priorities;
    std::set<std::optional<Mac>> other_ports;
    for (const Storm& storm : storms) {
        if (storm.pauser->mac == pauser.mac) {
            priorities.push_back(describe_priority(*storm.pauser));
        } else {
            other_ports.insert(storm.pauser->mac);
        }
    }
    cause.message = fmt::format("{} pauses {} for {} without a break, from frame {} {}. {}",
                                describe_port(pauser.mac, pauser.place, fabric.names), fmt::join(priorities, " and "),
                                show_time(origin.length()), origin.from.frame,
                                origin.until >= fabric.end ? "until the capture ends" : "on", describe_stopped(cause));
    if (!other_ports.empty())
        cause.message += fmt::format(" The storm also shows on {}.", counted(other_ports.size(), "other port"));
    if (origin.needs_slower_link)
        cause.message += " The pauses have no gaps only if the link is slower than assumed; --link-speed settles that.";
    cause.check = pauser.place.host
                      ? fmt::format(
                            "The NIC of {} no longer empties its receive buffer. Check whether that host or its NIC "
                            "hangs, and enable the PFC watchdog on its switch port.",
                            fabric.names.show(*pauser.place.host))
                      : "On the switch with this port, find the port that receives pause frames, and follow those to "
                        "the NIC or switch that began. Enable the PFC watchdog, which ends such a storm.";
    return cause;
}

}  // namespace

void find_pause_storms(const Fabric& fabric, std::vector<RootCause>& out) {
    for (std::vector<Storm> storms = storms_in(fabric); !storms.empty();) {
        // A NIC's storm is its own fault, but a switch only passes a storm on.
        const Storm origin = storms.front();
        const auto rest = std::ranges::stable_partition(storms, [&](const Storm& storm) {
            return storm.overlaps(origin) && (!storm.pauser->place.host || storm.pauser->mac == origin.pauser->mac);
        });
        const std::span<const Storm> together{storms.begin(), rest.begin()};
        const std::vector<const Storm*> cycle =
            origin.pauser->place.host ? std::vector<const Storm*>{} : find_cycle(together);
        out.push_back(cycle.empty() ? blame_storm(together, fabric) : blame_cycle(cycle, together));
        storms.erase(storms.begin(), rest.begin());
    }
}

}  // namespace fabric
}  // namespace rdmascope
