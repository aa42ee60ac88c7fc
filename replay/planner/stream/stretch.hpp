// Where the packets of a QP are cut into stretches, each of which can be planned like a short trace of its own.
//
// Each of the two sequences is cut at a PSN, and not at a time. So a stretch has the responses to all its requests,
// however many later requests were in flight by then. A PSN is a cut if all of these hold:
//
// - a message ends before it, and the capture has no more packets with a lower PSN;
// - no loss, NAK or retransmission of a lower PSN comes after a packet with this PSN or a higher one;
// - the connection has not failed and is not being closed.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// For the peer's sequence and for ours: the index's PSN at which it was cut.
using StretchEnds = std::array<std::optional<RelativePsn>, 2>;

/// Where the longest possible stretch of these packets ends. Nothing if they must all wait. `have_begun` says of each
/// sequence whether the plan knows its first PSN.
std::optional<StretchEnds> find_stretch_ends(const QpTrace& waiting, std::array<bool, 2> have_begun);

/// Moves the packets beyond those ends to `later`.
void cut_stretch(QpTrace& stretch, const StretchEnds& ends, std::vector<QpPacket>& later);

}  // namespace rdmascope::replay
