// What the two hosts of a trace are called in a plan, which is always RoCEv2.
#pragma once

#include "replay/plan/plan.hpp"
#include "replay/planner/trace.hpp"

namespace rdmascope::replay {

/// Hosts that the live link cannot name, such as LIDs, get addresses that are set aside for documentation.
void choose_addresses(Plan& plan, const Trace& trace);

/// Makes a CM request name the hosts as the plan does. GIDs foreign to both stay.
Body with_planned_addresses(const Body& body, const Trace& trace, const Plan& plan);

std::string_view hint_at_other_hosts(const Trace& trace);

}  // namespace rdmascope::replay
