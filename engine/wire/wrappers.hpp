// The tags, tunnels and mirror headers that networks put around a frame. Each function reads one, from its first byte.
#pragma once

#include <variant>

#include "engine/wire/frame_kind.hpp"
#include "engine/wire/network_headers.hpp"

namespace rdmascope {

struct Vxlan {
    static constexpr std::size_t size = 8;
    static constexpr std::uint16_t port = 4789;
    static constexpr Field<Vxlan, bool> has_vni{"I", 0, 1, 4};
    static constexpr Field<Vxlan, bool> has_next_protocol{"P", 0, 1, 5};
    static constexpr Field<Vxlan, std::uint8_t> next_protocol{"next protocol", 3, 8};
    static constexpr Field<Vxlan, std::uint32_t> vni{"VNI", 4, 24};
};

struct Wrapper {
    enum class Role : std::uint8_t {
        tag,      ///< it belongs to the Ethernet header before it
        overlay,  ///< it carries the packet on its way
        mirror,   ///< it carries a copy to the capture point
    };

    Role role = Role::tag;
    EtherType next{};
    std::size_t size = 0;
    std::uint32_t tunnel_id = 0;  ///< of an overlay that has one
};

/// A wrapper, or else what the bytes are.
using WrapperOrKind = std::variant<Wrapper, FrameKind>;

/// For any type but those of Ethernet itself, VLAN tags, IP and RoCEv1.
WrapperOrKind read_ethernet_wrapper(EtherType type, Bytes bytes);

/// For any protocol but UDP.
WrapperOrKind read_ip_wrapper(IpProtocol protocol, Bytes bytes);

WrapperOrKind read_udp_wrapper(std::uint16_t destination_port, Bytes bytes);

}  // namespace rdmascope
