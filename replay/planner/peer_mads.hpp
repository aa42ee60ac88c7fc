// The peer's part in a MAD transaction.
#pragma once

#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {

/// The request that the peer sends, or how it will answer ours.
Command peer_part_in(const QpTrace& transaction, Remarks& remarks);

}  // namespace rdmascope::replay
