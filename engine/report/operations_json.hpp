// The operations of the protocols on top of RDMA, as JSON.
#pragma once

#include "engine/analysis/protocols/protocol_summary.hpp"
#include "engine/report/json.hpp"

namespace rdmascope {

Json json_of(const OperationFigures& figures);
Json json_of(const OperationTotals::Slow& slow);

/// The keys `protocol`, `session`, `exchanges` and `reject_data` of a connection. `summary` may be null.
Json protocol_keys_of(const ProtocolSummary* summary);

}  // namespace rdmascope
