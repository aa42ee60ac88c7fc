// Rules that need a connection's history. The trackers raise them.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope::rules {

extern const Rule fatal_nak;
extern const Rule request_unanswered;
extern const Rule sequence_nak;
extern const Rule rnr_nak;
extern const Rule request_resent;
extern const Rule pkey_mismatch;
extern const Rule service_mismatch;
extern const Rule udp_source_port;
extern const Rule mirror_copy;

}  // namespace rdmascope::rules
