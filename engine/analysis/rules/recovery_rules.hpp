// Rules about NAKs and retries.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope::rules {

extern const Rule fatal_nak;
extern const Rule request_unanswered;
extern const Rule retries_exhausted;
extern const Rule sequence_nak;
extern const Rule rnr_nak;
extern const Rule request_resent;
extern const Rule nak_repeated;
extern const Rule rnr_wait_short;
extern const Rule retry_count;
extern const Rule first_psn;

}  // namespace rdmascope::rules
