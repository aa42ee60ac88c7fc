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

/// The peer posts one for each request of ours that is taken, and takes a receive. All are as large as the largest
/// message, but one that the trace shows was too small.
struct PeerReceives {
    std::uint32_t count = 0;
    std::uint64_t usual_size = 0;
    const Turn* refused = nullptr;  ///< its receive is too small
    std::uint64_t refused_size = 0;

    std::uint64_t size_for(const Turn& turn) const { return &turn == refused ? refused_size : usual_size; }
};

PeerReceives peer_receives(const Conversation& conversation, std::optional<std::uint32_t> ud_receive_size,
                           Remarks& remarks);

}  // namespace rdmascope::replay
