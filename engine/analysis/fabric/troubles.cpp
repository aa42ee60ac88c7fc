#include "engine/analysis/fabric/troubles.hpp"

namespace rdmascope::fabric {

FlowKind FlowKind::of(const Flow& flow) {
    const Traffic& traffic = flow.traffic;
    return {.sender = traffic.sender,
            .receiver = traffic.receiver,
            .path = PathClass::of(flow),
            .is_ecn_capable = traffic.source_port ? std::optional{traffic.ecn_bits != 0} : std::nullopt,
            .is_comparable = flow.peer != nullptr && flow.service != Service::uc};
}

void Troubles::add(const Troubles& more) {
    flows.insert(flows.end(), more.flows.begin(), more.flows.end());
    lossy_responses.insert(more.lossy_responses.begin(), more.lossy_responses.end());
    for (const auto& [pauser, ids] : more.stopped) std::ranges::copy(ids, std::back_inserter(stopped[pauser]));
    ignored_pausers.insert(more.ignored_pausers.begin(), more.ignored_pausers.end());
    ignored_on_links.insert(more.ignored_on_links.begin(), more.ignored_on_links.end());
}

std::vector<ConnectionId> Troubles::connections() const {
    std::vector<ConnectionId> all;
    std::ranges::transform(flows, std::back_inserter(all), &CapturedFlow::connection);
    for (const auto& [id, cause] : lossy_responses) all.push_back(id);
    for (const auto& [pauser, ids] : stopped) all.insert(all.end(), ids.begin(), ids.end());
    return all;
}

void Troubles::remove(const std::set<ConnectionId>& connections) {
    std::erase_if(flows, [&](const CapturedFlow& flow) { return connections.contains(flow.connection); });
    for (const ConnectionId id : connections) lossy_responses.erase(id);
    for (auto& [pauser, ids] : stopped) std::erase_if(ids, [&](ConnectionId id) { return connections.contains(id); });
}

}  // namespace rdmascope::fabric
