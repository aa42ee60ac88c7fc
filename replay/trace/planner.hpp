#pragma once

#include "replay/plan/plan.hpp"
#include "replay/trace/memory_budget.hpp"
#include "replay/trace/remarks.hpp"
#include "replay/trace/trace.hpp"

namespace rdmascope::replay {

struct PlanOptions {
    AnalysisOptions analysis;
    PeerKind peer = PeerKind::builtin;
    std::uint64_t memory_limit = usual_memory_limit;  ///< on what the peer must register, in bytes
};

/// Our side of the trace becomes packets to send and to expect. The peer's side becomes commands, if it takes any.
/// Throws, with the frame and the reason, if the trace cannot be replayed.
Plan plan_replay(const Trace& trace, const PlanOptions& options, Remarks& remarks);

}  // namespace rdmascope::replay
