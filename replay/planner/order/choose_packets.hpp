// Chooses which of our packets a replay sends, which of the peer's packets it waits for, and in what order.
// Nothing here decides whether a packet was lost: that is its `fate`, which comes from the index.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

inline constexpr std::string_view lost_on_the_way = "not sent: packets that were lost on their way to the peer";

/// For a stretch that prepare_packets() has gone through.
void choose_packets(QpTrace& qp, const Trace& trace, Remarks& remarks);

/// The two parts of that for a reliable QP: our requests with the peer's responses, and the reverse.
void choose_in_our_sequence(QpTrace& qp, const Trace& trace, Remarks& remarks);
void choose_in_peers_sequence(QpTrace& qp, const Trace& trace, Remarks& remarks);

}  // namespace rdmascope::replay
