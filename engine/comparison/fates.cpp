#include "engine/comparison/fates.hpp"

#include <ranges>
#include <set>

namespace rdmascope {
namespace {

/// The retry that a loss causes is among the next few.
constexpr int nearby_runs = 8;

HostRoute either_way(const HostRoute& hosts) {
    return std::minmax(hosts.first, hosts.second);
}

}  // namespace

Fates::Retries::Retries(const Sightings& sightings) {
    std::map<std::optional<FlowId>, Psn> catching_up;
    std::set<std::pair<std::uint32_t, std::uint32_t>> mads;
    for (const Sighting& it : sightings.all()) {
        if (it.is_copy || info(it.opcode).is_response()) continue;
        if (it.is_mad && !mads.emplace(it.route, it.payload).second)
            latest_mad_[either_way(sightings.route_of(it))] = it.time;
        if (!it.is_resend) {
            catching_up.erase(it.flow);
            continue;
        }
        const auto [latest, is_new] = catching_up.try_emplace(it.flow, it.psn);
        if (is_new || it.psn - latest->second != 1)
            runs_[{sightings.route_of(it), it.dest_qp}].push_back({it.time, it.psn});
        latest->second = it.psn;
    }
    for (auto& entry : runs_) std::ranges::sort(entry.second, {}, &Run::time);
}

bool Fates::Retries::go_back_to(const HostRoute& hosts, Qpn dest_qp, Psn psn, Time after) const {
    const auto found = runs_.find({hosts, dest_qp});
    if (found == runs_.end()) return false;
    const std::span later{std::ranges::lower_bound(found->second, after, {}, &Run::time), found->second.end()};
    return std::ranges::any_of(later | std::views::take(nearby_runs),
                               [&](const Run& it) { return psn - it.first >= 0; });
}

bool Fates::Retries::repeat_a_mad(const HostRoute& hosts, Time after) const {
    const auto found = latest_mad_.find(either_way(hosts));
    return found != latest_mad_.end() && found->second >= after;
}

Fates::Fates(const Sightings& first, const Sightings& second)
    : captures_{&first, &second}, retries_{Retries{first}, Retries{second}} {}

Fate Fates::judge(const Match& match, std::size_t upstream, Time due) const {
    const Sighting& packet = *match.in.at(upstream);
    const OpcodeInfo& opcode = info(packet.opcode);
    // An answer may be to another copy.
    if (packet.was_answered) return match.has_siblings || packet.is_resend ? Fate::harmless : Fate::arrived;

    const HostRoute& hosts = captures_.at(upstream)->route_of(packet);
    const auto in_either = [&](auto shows) {
        return shows(retries_.at(upstream), packet.time) || shows(retries_.at(1 - upstream), due);
    };
    const auto is_asked_for_again = [&](const HostRoute& requests, Qpn dest_qp) {
        return in_either(
            [&](const Retries& it, Time time) { return it.go_back_to(requests, dest_qp, packet.psn, time); });
    };
    const auto source_qp = captures_.at(upstream)->source_qp_of(packet);
    bool is_lost = true;
    if (packet.is_answer) {
        is_lost = in_either([&](const Retries& it, Time time) { return it.repeat_a_mad(hosts, time); });
    } else if (opcode.is_response()) {
        is_lost = source_qp ? is_asked_for_again({hosts.second, hosts.first}, *source_qp) : match.has_siblings;
    } else if (opcode.is_reliable() && !source_qp) {
        is_lost = match.has_siblings || is_asked_for_again(hosts, packet.dest_qp);
    }
    return is_lost ? Fate::lost : Fate::harmless;
}

}  // namespace rdmascope
