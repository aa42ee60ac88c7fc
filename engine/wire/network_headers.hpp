// The headers in front of the BTH. A field is {name, byte offset, bits, bits skipped in that byte}.
#pragma once

#include "engine/wire/field.hpp"
#include "engine/wire/types.hpp"

namespace rdmascope {

enum class EtherType : std::uint16_t {
    ipv4 = 0x0800,
    arp = 0x0806,
    erspan3 = 0x22EB,
    bridged_ethernet = 0x6558,
    vlan = 0x8100,
    ipv6 = 0x86DD,
    mac_control = 0x8808,
    slow_protocols = 0x8809,
    mpls = 0x8847,
    mpls_multicast = 0x8848,
    eapol = 0x888E,
    service_vlan = 0x88A8,
    erspan = 0x88BE,
    lldp = 0x88CC,
    macsec = 0x88E5,
    ptp = 0x88F7,
    cisco_metadata = 0x8909,
    roce_v1 = 0x8915,
    vn_tag = 0x8926,
    e_tag = 0x893F,
    spectrum_mirror = 0x8949,
    nsh = 0x894F,
    legacy_service_vlan = 0x9100,
    arista = 0xD28B,
};

enum class IpProtocol : std::uint8_t {
    hop_by_hop = 0,
    icmp = 1,
    igmp = 2,
    ipv4 = 4,
    tcp = 6,
    udp = 17,
    bth = 0x1B,
    ipv6 = 41,
    routing = 43,
    fragment = 44,
    gre = 47,
    esp = 50,
    icmpv6 = 58,
    destination_options = 60,
    ospf = 89,
    pim = 103,
    vrrp = 112,
    mpls = 137,
    ethernet = 143,
};

enum class LinkNextHeader : std::uint8_t { raw_packet, ip, bth, grh };

inline constexpr std::uint16_t roce_v2_port = 4791;
inline constexpr std::uint8_t management_lane = 15;

/// The UDP source port that Linux gives both directions of a connection without a flow label.
constexpr std::uint16_t linux_source_port(Qpn one, Qpn other) {
    std::uint64_t label = std::uint64_t{raw(one)} * raw(other);
    label ^= label >> 20;
    label ^= label >> 40;
    label &= 0xFFFFF;
    return static_cast<std::uint16_t>(((label & 0x3FFF) ^ (label >> 14)) | 0xC000);
}

constexpr std::uint8_t dscp_of(std::uint8_t traffic_class) {
    return traffic_class >> 2;
}

/// 0 is Not-ECT: the sender does not use ECN.
constexpr std::uint8_t ecn_of(std::uint8_t traffic_class) {
    return traffic_class & 3;
}

/// Both ECN bits: congestion experienced.
constexpr bool is_congestion_mark(std::uint8_t traffic_class) {
    return ecn_of(traffic_class) == 3;
}

struct Ethernet {
    static constexpr std::string_view name = "Ethernet";
    static constexpr std::size_t size = 14;
    static constexpr Run<Ethernet> destination{"destination", 0, 6};
    static constexpr Run<Ethernet> source{"source", 6, 6};
    static constexpr Field<Ethernet, EtherType> type{"type", 12, 16};
    static constexpr auto fields = list_fields(destination, source, type);
};

/// What follows an Ethernet type that announces a tag.
struct VlanTag {
    static constexpr std::string_view name = "VLAN";
    static constexpr std::size_t size = 4;
    static constexpr Field<VlanTag, std::uint8_t> priority{"priority", 0, 3};
    static constexpr Field<VlanTag, std::uint16_t> id{"ID", 0, 12, 4};
    static constexpr Field<VlanTag, EtherType> type{"type", 2, 16};
    static constexpr auto fields = list_fields(priority, id, type);
};

struct Ipv4 {
    static constexpr std::string_view name = "IPv4";
    static constexpr std::size_t size = 20;
    static constexpr Field<Ipv4, std::uint8_t> version{"version", 0, 4};
    static constexpr Field<Ipv4, std::uint8_t> header_words{"header length", 0, 4, 4};
    static constexpr Field<Ipv4, std::uint8_t> traffic_class{"DSCP and ECN", 1, 8};
    static constexpr Field<Ipv4, std::uint16_t> total_length{"total length", 2, 16};
    static constexpr Field<Ipv4, std::uint16_t> identification{"identification", 4, 16};
    static constexpr Field<Ipv4, bool> dont_fragment{"DF", 6, 1, 1};
    static constexpr Field<Ipv4, bool> more_fragments{"MF", 6, 1, 2};
    static constexpr Field<Ipv4, std::uint16_t> fragment_offset{"fragment offset", 6, 13, 3};
    static constexpr Field<Ipv4, std::uint8_t> ttl{"TTL", 8, 8};
    static constexpr Field<Ipv4, IpProtocol> protocol{"protocol", 9, 8};
    static constexpr Field<Ipv4, std::uint16_t> checksum{"checksum", 10, 16};
    static constexpr Run<Ipv4> source{"source", 12, 4};
    static constexpr Run<Ipv4> destination{"destination", 16, 4};
    static constexpr auto fields =
        list_fields(version, header_words, traffic_class, total_length, identification, dont_fragment, more_fragments,
                    fragment_offset, ttl, protocol, checksum, source, destination);
};

/// The global route header, and the IPv6 header, whose layout it shares.
struct Grh {
    static constexpr std::string_view name = "GRH";
    static constexpr std::size_t size = 40;
    static constexpr Field<Grh, std::uint8_t> version{"version", 0, 4};
    static constexpr Field<Grh, std::uint8_t> traffic_class{"traffic class", 0, 8, 4};
    static constexpr Field<Grh, std::uint32_t> flow_label{"flow label", 1, 20, 4};
    static constexpr Field<Grh, std::uint16_t> payload_length{"payload length", 4, 16};
    static constexpr Field<Grh, IpProtocol> next_header{"next header", 6, 8};
    static constexpr Field<Grh, std::uint8_t> hop_limit{"hop limit", 7, 8};
    static constexpr Run<Grh> source{"source", 8, 16};
    static constexpr Run<Grh> destination{"destination", 24, 16};
    static constexpr auto fields =
        list_fields(version, traffic_class, flow_label, payload_length, next_header, hop_limit, source, destination);
};

using Ipv6 = Grh;

/// The start of any IPv6 extension header.
struct Ipv6Extension {
    static constexpr std::string_view name = "IPv6 extension header";
    static constexpr std::size_t size = 8;
    static constexpr Field<Ipv6Extension, IpProtocol> next_header{"next header", 0, 8};
    static constexpr Field<Ipv6Extension, std::uint8_t> extra_units{"length", 1, 8};  ///< of 8 bytes, after the first
    static constexpr Field<Ipv6Extension, std::uint16_t> fragment_offset{"fragment offset", 2,
                                                                         13};  ///< in a fragment header
    static constexpr Field<Ipv6Extension, bool> more_fragments{"M", 3, 1, 7};  ///< in a fragment header
    static constexpr auto fields = list_fields(next_header, extra_units, fragment_offset, more_fragments);
};

struct Udp {
    static constexpr std::string_view name = "UDP";
    static constexpr std::size_t size = 8;
    static constexpr Field<Udp, std::uint16_t> source_port{"source port", 0, 16};
    static constexpr Field<Udp, std::uint16_t> destination_port{"destination port", 2, 16};
    static constexpr Field<Udp, std::uint16_t> length{"length", 4, 16};
    static constexpr Field<Udp, std::uint16_t> checksum{"checksum", 6, 16};
    static constexpr auto fields = list_fields(source_port, destination_port, length, checksum);
};

/// The local route header of native InfiniBand.
struct Lrh {
    static constexpr std::string_view name = "LRH";
    static constexpr std::size_t size = 8;
    static constexpr Field<Lrh, std::uint8_t> virtual_lane{"VL", 0, 4};
    static constexpr Field<Lrh, std::uint8_t> link_version{"link version", 0, 4, 4};
    static constexpr Field<Lrh, std::uint8_t> service_level{"SL", 1, 4};
    static constexpr Field<Lrh, std::uint8_t> reserved2{"reserved bits", 1, 2, 4};
    static constexpr Field<Lrh, LinkNextHeader> next_header{"LNH", 1, 2, 6};
    static constexpr Field<Lrh, Lid> destination{"DLID", 2, 16};
    static constexpr Field<Lrh, std::uint8_t> reserved5{"reserved bits", 4, 5};
    static constexpr Field<Lrh, std::uint16_t> packet_words{"packet length", 4, 11,
                                                            5};  ///< from the LRH through the ICRC
    static constexpr Field<Lrh, Lid> source{"SLID", 6, 16};
    static constexpr auto fields = list_fields(virtual_lane, link_version, service_level, reserved2, next_header,
                                               destination, reserved5, packet_words, source);
};

}  // namespace rdmascope
