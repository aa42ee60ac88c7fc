// The work requests that the recorded peer must have posted.
#pragma once

#include "replay/trace/conversation.hpp"

namespace rdmascope::replay {

struct PeerSend {
    RelativePsn psn = 0;
    RelativePsn end = 0;
    PostSend command;
};

/// The peer's messages, put together again, in PSN order. Each has its first frame as its ID.
std::deque<PeerSend> peer_sends(const Conversation& conversation, Remarks& remarks);

/// The size of the receive for each request that takes one, by that request's frame. All are as large as the
/// largest message, but one that the trace shows was too small.
std::map<FrameNumber, std::uint64_t> peer_receives(const Conversation& conversation,
                                                   std::optional<std::uint32_t> ud_receive_size, Remarks& remarks);

}  // namespace rdmascope::replay
