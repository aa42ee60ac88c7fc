// The peer's part in a MAD transaction.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// The command that makes the target send the peer's request, or respond to our request.
Command mad_command_for(const QpTrace& transaction, Remarks& remarks);

}  // namespace rdmascope::replay
