// The ICMP and ICMPv6 errors of a router that does not forward a packet.
#pragma once

#include "engine/wire/packet.hpp"

namespace rdmascope {

enum class RouterError : std::uint8_t { ttl_expired, prohibited, host_unreachable, too_big };

/// Whether it is RoCEv2 directly behind a plain Ethernet header.
bool can_be_routed(const Packet& packet);

/// The frame that 192.0.2.254 or 2001:db8::fe sends back to the sender of a packet that can be routed.
/// Only `too_big` uses `next_hop_mtu`.
ByteVector build_router_error(const Packet& packet, RouterError error, std::uint32_t next_hop_mtu);

}  // namespace rdmascope
