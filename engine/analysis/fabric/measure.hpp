// Takes the measurements from the analyser's tables.
#pragma once

#include "engine/analysis/fabric/fabric.hpp"

namespace rdmascope::fabric {

Occurrences packets_of(const Traffic& traffic);
void add_flow_to(Transfer& transfer, const Flow& flow);

// These two are parts of find_troubles().
std::vector<CapturedFlow> find_troubled_flows(const Fabric& fabric);
std::set<std::size_t> find_pausers_ignored_on_links(const Fabric& fabric);

Measurements measure(const Fabric& fabric);

}  // namespace rdmascope::fabric
