// The checks that need only a packet's own flow, and so work before its peer is known.
#pragma once

#include "engine/analysis/flow.hpp"

namespace rdmascope {

void check_source_port(Flow& flow, const Observed& on, std::vector<Finding>& out);
void check_pkey(const Flow& flow, const Observed& on, std::vector<Finding>& out);

/// Also counts its bytes.
void check_read_response(Flow& flow, const Observed& on, Reporter& report, std::vector<Finding>& out);

/// Returns the rule that a response trips, if it is a NAK.
const Rule* count_nak(ResponseSide& side, Response& nak);
Finding nak_finding(const Rule& rule, const Flow& flow, const Observed& on, const Response& nak);

}  // namespace rdmascope
