#include "engine/analysis/verdict/groups.hpp"

#include <fmt/format.h>

#include <set>

namespace rdmascope {
namespace {

std::set<std::string> names_for(const ConnectionSummary& connection, GroupBy key) {
    const auto& [one, other] = connection.ends;
    if (key == GroupBy::host) return {to_string(one.address), to_string(other.address)};
    if (key == GroupBy::pair) {
        const auto [lower, higher] = std::minmax(one.address, other.address);
        return {fmt::format("{} <-> {}", to_string(lower), to_string(higher))};
    }
    std::set<std::string> names;
    for (const ConnectionEnd& end : connection.ends) {
        const auto value =
            key == GroupBy::dscp ? std::optional<std::uint16_t>{end.traffic.dscp} : end.traffic.source_port;
        if (value) names.insert(std::to_string(*value));
    }
    if (names.empty()) names.emplace("none");
    return names;
}

/// A lower bound for the share of troubled connections, so that one of one does not outrank ninety of a hundred.
double trouble_in(const Group& group) {
    return static_cast<double>(group.troubled()) / static_cast<double>(group.connections + 1);
}

}  // namespace

std::uint64_t Group::troubled() const {
    return connections - verdicts[raw(Verdict::healthy)] - verdicts[raw(Verdict::one_sided)] -
           verdicts[raw(Verdict::inconclusive)];
}

void Grouping::add(const ConnectionSummary& connection) {
    for (const std::string& name : names_for(connection, key_)) {
        const auto [entry, is_new] = index_.try_emplace(name, groups_.size());
        Group& found = is_new ? groups_.emplace_back(Group{name}) : groups_[entry->second];
        ++found.connections;
        ++found.verdicts.at(raw(connection.verdict));
        found.figures.add(connection.figures);
    }
}

std::vector<Group> Grouping::worst_first() && {
    std::ranges::stable_sort(groups_, std::greater{}, [](const Group& it) {
        return std::tuple{trouble_in(it), it.figures.retransmitted_share(), it.figures.costs.time_lost(),
                          it.figures.packets};
    });
    return std::move(groups_);
}

std::string_view to_string(GroupBy key) {
    return std::array{"host", "pair", "port", "dscp"}.at(raw(key));
}

}  // namespace rdmascope
