// How the recorded peer must have made, connected and closed a QP.
#pragma once

#include "replay/trace/conversation.hpp"

namespace rdmascope::replay {

/// Without queue depths.
QpConfig peer_qp_config(const Conversation& conversation);

/// What the peer's application did ahead of this CM message, which is the first of its kind and sender.
std::vector<Command> commands_before(const Conversation& conversation, const Turn& message);

}  // namespace rdmascope::replay
