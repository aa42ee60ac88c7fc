// What a frame holds, if that is no RDMA packet that we can read.
#pragma once

#include <compare>
#include <cstdint>

namespace rdmascope {

enum class Content : std::uint8_t {
    // These are RDMA.
    roce_on_other_port,   ///< with its UDP port
    roce_in_unknown_udp,  ///< with the UDP port of its wrapper
    iwarp,

    // These may hide RDMA.
    sflow,  ///< where its samples are not read
    esp,
    macsec,
    unknown_link,
    unknown_ethertype,    ///< with the type
    unknown_gre,          ///< with the protocol
    unknown_ip_protocol,  ///< with the protocol
    unknown_mpls,
    unknown_arista,         ///< with the subtype
    unknown_tzsp,           ///< with the encapsulation
    unknown_next_protocol,  ///< of VXLAN-GPE or NSH, with its number
    unknown_sflow,
    not_roce_on_roce_port,
    ip_fragment,
    cut_in_headers,
    too_many_layers,
    too_many_ip_options,

    // These are other traffic.
    tcp,
    udp,
    icmp,
    arp,
    mac_control,
    network_control,
    raw_infiniband,
    sflow_counters,
};

struct FrameKind {
    Content content = Content::cut_in_headers;
    std::uint16_t number = 0;

    constexpr bool is_rdma() const { return content <= Content::iwarp; }
    constexpr bool may_hold_rdma() const { return content < Content::tcp; }
    auto operator<=>(const FrameKind&) const = default;
};

}  // namespace rdmascope
