// Finds the RDMA packet in a frame, under any link header, VLAN tags and tunnels.
#pragma once

#include <optional>
#include <string_view>

#include "engine/wire/address.hpp"
#include "engine/wire/frame.hpp"
#include "engine/wire/frame_kind.hpp"
#include "engine/wire/network_headers.hpp"

namespace rdmascope {

enum class Framing : std::uint8_t { roce_v2_ipv4, roce_v2_ipv6, roce_v1, ib_local, ib_global };

std::string_view to_string(Framing framing);

/// Where a packet's headers lie in its frame. The frame holds every byte before `bth_at`.
struct Layout {
    Framing framing = Framing::roce_v2_ipv4;
    std::size_t network_at = 0;  ///< the IP header or GRH; without one, the BTH
    std::size_t bth_at = 0;

    constexpr bool is_roce_v2() const { return framing == Framing::roce_v2_ipv4 || framing == Framing::roce_v2_ipv6; }
    constexpr bool is_infiniband() const { return framing == Framing::ib_local || framing == Framing::ib_global; }
    constexpr std::size_t lrh_at() const { return network_at - Lrh::size; }
    constexpr std::size_t udp_at() const { return bth_at - Udp::size; }
};

/// The virtual network that a packet travels in. Two of them may use the same addresses. A mirror's wrapper, and all
/// that is outside it, is no part of this. A member is 0 if the packet has no such thing.
struct Segment {
    std::uint16_t vlan = 0;        ///< the innermost of the packet's own Ethernet header
    std::uint16_t outer_vlan = 0;  ///< the one before that, for QinQ
    std::uint32_t tunnel_id = 0;   ///< the VNI or GRE key of the innermost overlay that has one

    constexpr bool empty() const { return *this == Segment{}; }
    auto operator<=>(const Segment&) const = default;
};

struct Unwrapped {
    Layout layout;
    Bytes bytes;  ///< the frame, up to where its innermost tunnel ends
    std::optional<std::size_t> ethernet_at;
    std::optional<std::uint8_t> priority;  ///< of that Ethernet header's innermost VLAN tag
    Segment segment;
    bool wrong_ethertype = false;
    bool more_fragments = false;
    bool ports_swapped = false;  ///< 4791 is only the source port, so this may be other traffic
};

/// The max size of the IPv4 options or IPv6 extension headers that a packet may have and still be found.
inline constexpr std::size_t max_ip_option_bytes = 128;

/// Each link header, tag, tunnel and IP header counts as one.
inline constexpr std::size_t max_layers = 32;

/// The link header is at `start`.
std::optional<Unwrapped> unwrap(LinkType link, Bytes frame, std::size_t start = 0);

/// Where unwrapping ends in a frame that holds no RDMA packet.
struct Innermost {
    FrameKind kind;   ///< as far as the headers tell
    Unwrapped found;  ///< for UDP, its layout is as if the payload were a BTH
    Bytes rest;       ///< after the last header, and within its IP packet
    std::size_t rest_as_sent = 0;
    bool is_to_roce_port = false;
    bool is_mirrored = false;  ///< it came in a mirror's wrapper
    std::optional<Layout> ip;  ///< where its innermost IP header lies, unless a tunnel holds no IP
    std::size_t rest_at = 0;
};

Innermost find_innermost(LinkType link, Bytes frame, std::size_t start = 0);

/// The source and destination in an IP header that unwrapping has passed.
std::pair<Gid, Gid> ip_addresses_in(Bytes frame, const Layout& ip);

/// A frame for the other end of the link, such as a pause or LLDP.
struct LinkControl {
    Bytes ethernet;  ///< empty if the capture has another link header
    Bytes body;
};

std::optional<LinkControl> unwrap_link_control(LinkType link, Bytes frame, EtherType type);

}  // namespace rdmascope
