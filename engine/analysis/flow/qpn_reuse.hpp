// Tells, without CM, when a QPN has a new user.
#pragma once

#include "engine/analysis/flow/flow.hpp"

namespace rdmascope {

/// Whether a packet shows by itself that it does not belong to the flow that has its key.
bool starts_new_connection(const Flow& flow, const Observed& on);

/// Takes a checkpoint of the flow if only the response to this packet can tell. For every packet, before the flow
/// follows it.
void watch_for_reuse(Flow& flow, const Observed& on);

/// Whether this response shows that the requests since the checkpoint are the first of a new connection.
bool shows_reuse(const QpnReuseCheckpoint& checkpoint, const Response& response);

}  // namespace rdmascope
