// Mistakes of a host's RDMA stack, and of its settings, that its packets show.
#pragma once

#include "engine/analysis/root_cause/one_way.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind psn_error;
extern const RootCauseKind wrong_icrc;
extern const RootCauseKind byte_order;
extern const RootCauseKind path_mtu_mismatch;
extern const RootCauseKind no_ack_request;
extern const RootCauseKind damaged_packets;
extern const RootCauseKind invalid_packet;
}  // namespace root_causes

/// What an error in a packet says by itself.
RootCause root_cause_in(const Violation& violation);

/// The mistake that a connection's errors, or its two path MTUs and starting PSNs, point to. Damage counts only if
/// every retry has it.
std::optional<RootCause> find_stack_cause(const ConnectionSummary& summary);

std::optional<RootCause> find_missing_ack_request(const OneWay& it);

}  // namespace rdmascope
