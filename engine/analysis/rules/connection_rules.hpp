// Rules about a connection's path, and about how the capture saw it.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope::rules {

extern const Rule pkey_mismatch;
extern const Rule service_mismatch;
extern const Rule udp_source_port;
extern const Rule mirror_copy;
extern const Rule capture_loss;
extern const Rule uc_gap;
extern const Rule out_of_order;
extern const Rule self_addressed;

}  // namespace rdmascope::rules
