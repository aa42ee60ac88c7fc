#pragma once

#include "replay/plan/plan.hpp"
#include "replay/trace/remarks.hpp"
#include "replay/trace/trace.hpp"

namespace rdmascope::replay {

/// Our side of the trace becomes packets to send and to expect, and the peer's side becomes commands.
/// Throws, with the frame and the reason, if the trace cannot be replayed.
Plan plan_replay(const Trace& trace, const AnalysisOptions& options, Remarks& remarks);

}  // namespace rdmascope::replay
