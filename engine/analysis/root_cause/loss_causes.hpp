// What slowed a connection that went on, or that the capture leaves in the middle of a recovery.
#pragma once

#include "engine/analysis/root_cause/one_way.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind reordering;
extern const RootCauseKind short_timeout;
extern const RootCauseKind repeated_datagrams;
}  // namespace root_causes

/// One entry for each direction and each kind of loss.
std::vector<RootCause> find_loss_causes(const ConnectionSummary& summary);

}  // namespace rdmascope
