// Turns the conversations, once their fates are decided, into a plan's channels and steps.
#pragma once

#include "replay/planner/planner.hpp"
#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {

void write_steps(Plan& plan, const Trace& trace, const std::vector<QpTrace>& conversations, const PlanOptions& options,
                 Remarks& remarks);

/// Our packet as it is, but for the hosts' addresses.
Transmit transmit_of(const TracePacket& packet, const Trace& trace, const Plan& plan);

}  // namespace rdmascope::replay
