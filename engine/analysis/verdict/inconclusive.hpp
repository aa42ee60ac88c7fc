// Says what a capture lacks to show how a connection fared, and how to capture it.
#pragma once

#include "engine/analysis/verdict/diagnosis.hpp"

namespace rdmascope {

Diagnosis diagnose_inconclusive(const ConnectionSummary& summary);

}  // namespace rdmascope
