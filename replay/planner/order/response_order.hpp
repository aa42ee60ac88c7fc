// Orders our responses and the peer's requests so that the target sends those requests.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// Gives the target every response that the peer accepted, in an order in which it accepts them too. A request is
/// awaited only once the target can send it, and a retransmission only if the target has cause to send it.
///
/// `highest_response` has, for each index, the highest PSN among our responses from there on. `depth` is how many READs
/// and atomics the target may have in flight. Returns the first PSN that the target sends and gets no response for, if
/// there is one.
std::optional<RelativePsn> order_responses(QpTrace& qp, std::span<const RelativePsn> highest_response,
                                           std::size_t depth, Remarks& remarks);

}  // namespace rdmascope::replay
