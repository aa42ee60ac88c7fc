// Which packets are replayed, and on which channel.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// Two clients may use the same TID.
using TransactionKey = std::pair<ClientId, MadTransaction>;

/// What the packets of one channel have in common: a connection, a UD QP of the peer, a MAD transaction, or a multicast
/// group that we send to. A UD QP may talk to many of our QPs. All packets that have none of these share one channel.
using ChannelKey = std::variant<std::monostate, ConnectionId, Qpn, TransactionKey, GroupId>;

/// The peer's UD QP that each SIDR exchange is about. Only the first exchange of a QP joins the channel of that QP.
using SidrQps = std::map<ConnectionId, Qpn>;

/// It reads the trace only if that has a UD connection.
SidrQps qps_of_sidr_exchanges(const Trace& trace);

ChannelKey channel_key_of(const TracePacket& packet, const SidrQps& sidr_qps);
Role role_of(const TracePacket& packet, Service service);

/// The player finds the channel of a live packet by its client and our QPN. So a QPN is replaced if it is unknown, or
/// if its client has used it before.
void choose_our_qpns(std::span<QpTrace> qps, const Address& peer);

}  // namespace rdmascope::replay
