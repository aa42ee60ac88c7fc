// Gives each troubled connection its path evidence, when the capture has ended.
#pragma once

#include "engine/analysis/flow/finding_queue.hpp"

namespace rdmascope {

namespace rules {
extern const Rule icmp_error;
}

/// Also reports the ICMP errors. Returns those about packets of no connection in the capture.
std::vector<IcmpReport> survey_paths(ConnectionTable& table, const OtherFrames& others, FindingQueue& findings);

}  // namespace rdmascope
