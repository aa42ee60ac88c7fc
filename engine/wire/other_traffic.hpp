// Tells RoCE from other traffic where the UDP port does not, and names what a frame without RDMA holds.
#pragma once

#include "engine/wire/unwrap.hpp"

namespace rdmascope {

/// For a datagram to RoCE's port that has no valid ICRC, from its UDP header on. It is either a broken RoCE packet, or
/// DNS, QUIC or the like, whose client happened to get that port. In doubt it is RoCE.
bool is_other_protocol(Bytes datagram);

/// For bytes of an unknown link type: whether they have a valid ICRC, or else an LRH and a BTH as nearly all are.
bool looks_like_infiniband(Bytes frame);

/// For a frame in which decode() finds no packet.
FrameKind kind_of(const Innermost& innermost);

}  // namespace rdmascope
