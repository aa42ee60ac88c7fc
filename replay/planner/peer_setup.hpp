// How the recorded peer must have made, connected and closed a QP.
#pragma once

#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {

/// Without queue depths.
QpConfig peer_qp_config(const QpTrace& conversation);

/// What the peer's application did ahead of this CM message, which is the first of its kind and sender.
std::vector<Command> commands_before(const QpTrace& conversation, const QpPacket& message);

}  // namespace rdmascope::replay
