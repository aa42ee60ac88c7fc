// What the protocol on top adds to a connection's diagnosis.
#pragma once

#include "engine/analysis/verdict/diagnosis.hpp"

namespace rdmascope {

/// For a connection whose operations have failed or are overdue, and whose transport has not failed.
Diagnosis diagnose_application(const ConnectionSummary& summary);

/// For any verdict. Adds what the private data of a REJ says, and whether statuses could not be read.
void add_protocol(Diagnosis& diagnosis, const ConnectionSummary& summary);

}  // namespace rdmascope
