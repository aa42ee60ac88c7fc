// Why the server did not take a packet, with the values that it would have taken.
#pragma once

#include "replay/serve/server.hpp"

namespace rdmascope::replay {

/// `qp` is the one that the packet names, if there is one.
std::string explain_refusal(const Packet& packet, Disposition why, const ServeOptions& options, const QueuePair* qp);

/// For a frame that is not RDMA. Nothing unless it was sent to the host.
std::optional<std::string> explain_other_frame(Bytes frame, const Host& host);

/// For a frame of our own. Nothing unless it turns a CM request down.
std::optional<std::string> explain_reject(Bytes frame);

}  // namespace rdmascope::replay
