#include "engine/analysis/fabric/fabric_causes.hpp"

#include "engine/analysis/congestion/pause_remarks.hpp"
#include "engine/analysis/fabric/measure.hpp"

namespace rdmascope::fabric {

Troubles find_troubles(const Fabric& fabric) {
    Troubles troubles{.flows = find_troubled_flows(fabric), .ignored_on_links = find_pausers_ignored_on_links(fabric)};
    fabric.for_each_data_flow([&](const Flow& flow) {
        if (auto cause = blame_class_of_responses(flow, fabric))
            troubles.lossy_responses.emplace(flow.connection.value(), std::move(*cause));
    });
    const std::vector<PauseReactions> reactions = reactions_to(fabric.pausers, fabric.connections);
    for (std::size_t pauser = 0; pauser < reactions.size(); ++pauser) {
        const PauseReactions& to_it = reactions[pauser];
        std::ranges::merge(to_it.waited, to_it.fell_silent, std::back_inserter(troubles.stopped[pauser]));
        if (!to_it.went_on.empty()) troubles.ignored_pausers.insert(pauser);
    }
    return troubles;
}

std::vector<RootCause> find_fabric_causes(Fabric& fabric) {
    // So the order of releases does not matter.
    std::ranges::stable_sort(fabric.troubles.flows, {}, &CapturedFlow::connection);
    std::vector<RootCause> causes;
    find_pause_storms(fabric, causes);
    find_lossy_classes(fabric, causes);
    find_missing_cnps(fabric, causes);
    return causes;
}

}  // namespace rdmascope::fabric
