// The ICMP and ICMPv6 errors of a router that does not forward a packet.
#pragma once

#include "engine/wire/packet.hpp"

namespace rdmascope {

enum class RouterError : std::uint8_t { ttl_expired, prohibited, host_unreachable, too_big };

/// ICMP and ICMPv6 errors have the same header. The quote, which is the start of the dropped packet, follows it.
struct IcmpErrorHeader {
    static constexpr std::size_t size = 8;
    static constexpr Field<IcmpErrorHeader, std::uint8_t> type{"type", 0, 8};
    static constexpr Field<IcmpErrorHeader, std::uint8_t> code{"code", 1, 8};
    static constexpr Field<IcmpErrorHeader, std::uint16_t> checksum{"checksum", 2, 16};
    static constexpr Field<IcmpErrorHeader, std::uint32_t> mtu{"MTU", 4, 32};
};

struct IcmpErrorFields {
    Gid reporter;
    Gid destination;  ///< of the same IP version
    std::uint8_t type = 0;
    std::uint8_t code = 0;
    std::uint32_t mtu = 0;
};

/// Appends an IP packet to a link header.
void append_icmp_error(ByteVector& frame, const IcmpErrorFields& fields, Bytes quote);

/// Computes the checksums of the IP header and of the message, which lasts to the end of `frame`.
void seal_icmp_error(MutableBytes frame, const Layout& ip, std::size_t message_at);

/// Whether it is RoCEv2 directly behind a plain Ethernet header.
bool can_be_routed(const Packet& packet);

/// The frame that 192.0.2.254 or 2001:db8::fe sends back to the sender of a packet that can be routed.
/// Only `too_big` uses `next_hop_mtu`.
ByteVector build_router_error(const Packet& packet, RouterError error, std::uint32_t next_hop_mtu);

}  // namespace rdmascope
