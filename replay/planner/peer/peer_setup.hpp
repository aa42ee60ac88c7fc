// How the recorded peer must have created, connected and closed a QP.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// The caller sets the queue depths.
QpConfig peer_qp_config(const QpTrace& qp);

/// What the peer's application did before this CM message. Do not call this for a retransmission.
std::vector<Command> commands_before(const QpTrace& qp, const QpPacket& message);

/// For the QPs that are connected without CM, if it is not the target's own. While the replay waits for the timer of
/// such a QP, the QPs with a shorter timer from CM must not run out of retries.
std::optional<std::uint8_t> ack_timeout_without_cm(const Trace& trace, PeerKind peer);

}  // namespace rdmascope::replay
