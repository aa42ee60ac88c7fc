// Chooses a connection's verdict.
#pragma once

#include "engine/analysis/verdict/summary.hpp"

namespace rdmascope {

/// Also sets the summary's `requester`, whose requests the verdict is about, and the request that has `failed`.
Verdict judge(ConnectionSummary& summary, const Connection& connection);

}  // namespace rdmascope
