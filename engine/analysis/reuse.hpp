// Tells, without CM, when a QPN has a new user.
#pragma once

#include "engine/analysis/flow.hpp"

namespace rdmascope {

/// Whether a packet shows by itself that it does not belong to the flow that has its key.
bool starts_new_connection(const Flow& flow, const Observed& on);

/// Forks the flow if only the answer to this packet can tell. For every packet, before the flow follows it.
void watch_for_reuse(Flow& flow, const Observed& on);

/// Whether this response shows that the requests since the fork are the first of a new connection.
bool shows_reuse(const Fork& fork, const Response& response);

}  // namespace rdmascope
