// Frames that are built anew around a packet, so that no wrapper, whether we know its layout or not, leaves a byte in
// them. Of the old link header they have the two MAC addresses, and the IDs and priority of the VLAN.
#pragma once

#include "engine/wire/packet.hpp"
#include "engine/wire/pause.hpp"

namespace rdmascope {

/// The packet and its trailer after an Ethernet header, or from the LRH on. MACs that the capture lacks are zeros.
ByteVector with_plain_link_header(const Packet& packet);

/// The same header alone, for what unwrapping has found.
ByteVector plain_link_header(const Unwrapped& found, EtherType type);

/// Ethernet, IPv4 and UDP headers whose addresses are all zeros, for a payload of that size.
ByteVector plain_udp_headers(std::uint16_t port, std::size_t payload_size);

/// In a VXLAN tunnel that says nothing but this VNI.
ByteVector in_plain_tunnel(const Frame& ethernet, std::uint32_t vni);

/// A frame that says nothing, in Ethernet or InfiniBand. It can stand for the time at which another was seen.
ByteVector blank_frame(LinkType link);

/// To the group address for pause frames.
ByteVector plain_pause_frame(const Pause& pause);

}  // namespace rdmascope
