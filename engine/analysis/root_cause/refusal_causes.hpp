// Why the peer has said no: with a REJ, a fatal NAK or RNR NAKs.
#pragma once

#include "engine/analysis/root_cause/one_way.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind no_listener;
extern const RootCauseKind stale_connection;
extern const RootCauseKind access_right;
extern const RootCauseKind wrong_rkey;
extern const RootCauseKind memory_range;
extern const RootCauseKind receive_buffer;
extern const RootCauseKind responder_resources;
extern const RootCauseKind wrong_srq;
extern const RootCauseKind request_refused;
extern const RootCauseKind receive_queue_empty;
extern const RootCauseKind responder_page_fault;
}  // namespace root_causes

RootCause find_rejection_cause(const ConnectionSummary& summary);

/// For a fatal NAK. The likeliest first.
std::vector<RootCause> find_refusal_causes(const ConnectionSummary& summary);

/// For the RNR NAKs that the requests of this direction got.
std::vector<RootCause> find_not_ready_causes(const OneWay& it);

}  // namespace rdmascope
