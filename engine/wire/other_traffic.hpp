// Tells RoCE from other traffic where the UDP port does not, and names what a frame without RDMA holds.
#pragma once

#include "engine/wire/unwrap.hpp"

namespace rdmascope {

/// Nearly all RoCE has it, as a full or a limited member, and other traffic only by a chance of 1 in 32,768.
constexpr bool is_default_pkey(PKey key) {
    return (raw(key) & 0x7FFF) == 0x7FFF;
}

/// For a datagram to RoCE's port, from its UDP header on, that has neither a valid ICRC nor the default P_Key. It is
/// RoCE, or else DNS, QUIC or the like, whose client happened to get that port. In doubt it is RoCE.
bool is_other_protocol(Bytes datagram);

/// For bytes of an unknown link type: whether they have a valid ICRC, or else an LRH and a BTH as nearly all are.
bool looks_like_infiniband(Bytes frame);

/// For a frame in which decode() finds no packet.
FrameKind kind_of(const Innermost& innermost);

}  // namespace rdmascope
