// Finds the root causes of one connection, and adds them to its diagnosis.
#pragma once

#include "engine/analysis/events/root_cause.hpp"
#include "engine/analysis/verdict/diagnosis.hpp"

namespace rdmascope {

/// Those that ended the connection, the likeliest first, and then those that slowed it. Causes that only several
/// connections together show are found elsewhere.
std::vector<RootCause> root_causes_of(const ConnectionSummary& summary);

/// What happened to the connection, and why.
Diagnosis diagnose(const ConnectionSummary& summary);

}  // namespace rdmascope
