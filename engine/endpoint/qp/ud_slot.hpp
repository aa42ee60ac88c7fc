// The first 40 bytes of a UD receive.
#pragma once

#include "engine/wire/conformance.hpp"
#include "engine/wire/packet.hpp"

namespace rdmascope {

using UdSlot = std::array<Byte, ud_slot_size>;

/// The GRH or IPv6 header; or 20 zero bytes and the IPv4 header; or, without any, zeros. Never the UDP
/// header or the BTH.
inline UdSlot ud_slot_for(const Packet& packet) {
    UdSlot slot{};
    if (packet.framing == Framing::ib_local) return slot;
    const std::size_t size = packet.framing == Framing::roce_v2_ipv4 ? Ipv4::size : Grh::size;
    std::ranges::copy(packet.frame.subspan(packet.network_at, size), MutableBytes{slot}.last(size).begin());
    return slot;
}

}  // namespace rdmascope
