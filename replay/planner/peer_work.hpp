// The work requests that the recorded peer must have posted.
#pragma once

#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {

struct PeerSend {
    RelativePsn psn = 0;
    RelativePsn end = 0;
    PostSend command;
};

/// The peer's messages, put together again, in PSN order. Each has its first frame as its ID.
std::deque<PeerSend> peer_sends(const QpTrace& conversation, Remarks& remarks);

/// The peer posts one for each request of ours that is taken, and takes a receive. All are as large as the largest
/// message, but one that the trace shows was too small.
struct PeerReceives {
    std::uint32_t count = 0;
    std::uint64_t usual_size = 0;
    const QpPacket* refused = nullptr;  ///< its receive is too small
    std::uint64_t refused_size = 0;

    std::uint64_t size_for(const QpPacket& turn) const { return &turn == refused ? refused_size : usual_size; }
};

PeerReceives peer_receives(const QpTrace& conversation, std::optional<std::uint32_t> ud_receive_size, Remarks& remarks);

}  // namespace rdmascope::replay
