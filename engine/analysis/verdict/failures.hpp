// The diagnoses of connections that died.
#pragma once

#include "engine/analysis/verdict/diagnosis.hpp"

namespace rdmascope {

Diagnosis diagnose_rejected(const ConnectionSummary& summary);
Diagnosis diagnose_refused(const ConnectionSummary& summary);
Diagnosis diagnose_unanswered(const ConnectionSummary& summary);
Diagnosis diagnose_faulty(const ConnectionSummary& summary);

/// Such as "retry exceeded (status 12)".
std::string describe(CompletionStatus status);

}  // namespace rdmascope
