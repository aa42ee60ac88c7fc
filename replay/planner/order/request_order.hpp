// Orders our requests and the peer's responses so that the target sends those responses.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// A request passes the capture point, and may then be lost, overtaken or doubled. Where the responses show that, the
/// request is withheld or moved. Where the target discards what the peer kept, it is sent again: to a go-back-N target,
/// 0 (lost), 1, 2, NAK, 0 becomes 1, 2, NAK, 0, 1, 2. A response is awaited only once the target has cause to send it.
///
/// `unanswered` is the first PSN that the peer did not acknowledge. Sets `is_executed`, and returns the PSN that the
/// target expects in the end.
RelativePsn order_requests(QpTrace& qp, RelativePsn unanswered, Remarks& remarks);

}  // namespace rdmascope::replay
