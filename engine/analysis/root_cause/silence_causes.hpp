// Why requests, or CM messages, get no response that reaches their sender.
#pragma once

#include "engine/analysis/root_cause/one_way.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind return_path;
extern const RootCauseKind peer_qp_gone;
extern const RootCauseKind qp_mismatch;
extern const RootCauseKind early_disconnect;
extern const RootCauseKind mad_timeout;
}  // namespace root_causes

/// The likeliest first.
std::vector<RootCause> find_silence_causes(const ConnectionSummary& summary);

/// For NAKs and retries that go on: whether the same large packets are lost every time.
std::optional<RootCause> find_narrow_hop(const ConnectionSummary& summary);

}  // namespace rdmascope
