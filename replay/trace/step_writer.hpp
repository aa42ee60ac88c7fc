// Turns the conversations, once their fates are decided, into a plan's channels and steps.
#pragma once

#include "replay/trace/conversation.hpp"
#include "replay/trace/planner.hpp"

namespace rdmascope::replay {

void write_steps(Plan& plan, const Trace& trace, const std::vector<Conversation>& conversations,
                 const PlanOptions& options, Remarks& remarks);

/// Our packet as it is, but for the hosts' addresses.
Transmit transmit_of(const TracePacket& packet, const Trace& trace, const Plan& plan);

}  // namespace rdmascope::replay
