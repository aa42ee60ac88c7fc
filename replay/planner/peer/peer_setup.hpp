// How the recorded peer must have created, connected and closed a QP.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// The caller sets the queue depths.
QpConfig peer_qp_config(const QpTrace& qp);

/// What the peer's application did before this CM message. Do not call this for a retransmission.
std::vector<Command> commands_before(const QpTrace& qp, const QpPacket& message);

}  // namespace rdmascope::replay
