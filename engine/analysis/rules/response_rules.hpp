// Rules that compare responses and duplicates with the requests before them.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope::rules {

extern const Rule ghost_ack;
extern const Rule msn_sequence;
extern const Rule response_opcode;
extern const Rule read_length;
extern const Rule read_depth;
extern const Rule duplicate_differs;
extern const Rule atomic_repeated;

}  // namespace rdmascope::rules
