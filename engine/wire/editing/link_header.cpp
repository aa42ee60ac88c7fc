#include "engine/wire/editing/link_header.hpp"

#include "engine/wire/checksums.hpp"
#include "engine/wire/wrappers.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t min_frame_size = 60;

/// A packet that came with the type of the other IP version keeps that fault.
EtherType ether_type_of(const Packet& packet) {
    if (packet.framing == Framing::roce_v1) return EtherType::roce_v1;
    const bool is_ipv4 = packet.framing == Framing::roce_v2_ipv4;
    return is_ipv4 != packet.faults.wrong_ethertype ? EtherType::ipv4 : EtherType::ipv6;
}

}  // namespace

ByteVector plain_link_header(const Unwrapped& found, EtherType type) {
    const auto old = found.ethernet_at ? View<Ethernet>::at(found.bytes, *found.ethernet_at) : std::nullopt;
    const std::uint16_t outer_vlan = found.segment.outer_vlan;
    const EtherType inner_type = found.priority ? EtherType::vlan : type;
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::destination, old ? (*old)[Ethernet::destination] : Bytes{})
        .set(Ethernet::source, old ? (*old)[Ethernet::source] : Bytes{})
        .set(Ethernet::type, outer_vlan != 0 ? EtherType::service_vlan : inner_type);
    if (outer_vlan != 0) append_header<VlanTag>(frame).set(VlanTag::id, outer_vlan).set(VlanTag::type, inner_type);
    if (found.priority) {
        append_header<VlanTag>(frame)
            .set(VlanTag::priority, *found.priority)
            .set(VlanTag::id, found.segment.vlan)
            .set(VlanTag::type, type);
    }
    return frame;
}

ByteVector with_plain_link_header(const Packet& packet) {
    if (packet.is_infiniband()) return to_vector(clip(packet.frame, packet.lrh_at()));
    const Unwrapped found{.bytes = packet.frame,
                          .ethernet_at = packet.ethernet_at,
                          .priority = packet.priority,
                          .segment = packet.segment};
    ByteVector frame = plain_link_header(found, ether_type_of(packet));
    append(frame, clip(packet.frame, packet.network_at));
    return frame;
}

ByteVector plain_udp_headers(std::uint16_t port, std::size_t payload_size) {
    // A length of 0 stands for one that does not fit, as in a capture of segmentation offload.
    const auto length = [&](std::size_t headers) {
        return static_cast<std::uint16_t>(headers + payload_size <= UINT16_MAX ? headers + payload_size : 0);
    };
    ByteVector frame;
    append_header<Ethernet>(frame).set(Ethernet::type, EtherType::ipv4);
    append_header<Ipv4>(frame)
        .set(Ipv4::version, 4)
        .set(Ipv4::header_words, Ipv4::size / 4)
        .set(Ipv4::total_length, length(Ipv4::size + Udp::size))
        .set(Ipv4::ttl, 64)
        .set(Ipv4::protocol, IpProtocol::udp);
    Editor<Ipv4>{frame, Ethernet::size}.set(Ipv4::checksum, ipv4_checksum_of(clip(frame, Ethernet::size)));
    append_header<Udp>(frame)
        .set(Udp::source_port, port)
        .set(Udp::destination_port, port)
        .set(Udp::length, length(Udp::size));
    return frame;
}

ByteVector in_plain_tunnel(const Frame& ethernet, std::uint32_t vni) {
    ByteVector frame = plain_udp_headers(Vxlan::port, Vxlan::size + ethernet.bytes.size() + ethernet.cut_off);
    append_header<Vxlan>(frame).set(Vxlan::has_vni, true).set(Vxlan::vni, vni);
    append(frame, ethernet.bytes);
    return frame;
}

ByteVector blank_frame(LinkType link) {
    constexpr EtherType local_experiment{0x88B5};
    ByteVector frame(min_frame_size);
    if (link == LinkType::ethernet) Editor<Ethernet>{frame}.set(Ethernet::type, local_experiment);
    return frame;
}

ByteVector plain_pause_frame(const Pause& pause) {
    constexpr Mac pause_group{0x01, 0x80, 0xC2, 0, 0, 0x01};
    // Zeros would make it the sender of every packet that has no MACs either, and a host does not pause itself.
    constexpr Mac unknown_sender{0x02, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::destination, pause_group)
        .set(Ethernet::source, pause.sender.value_or(unknown_sender))
        .set(Ethernet::type, EtherType::mac_control);
    append(frame, build_pause(pause));
    frame.resize(min_frame_size);
    return frame;
}

}  // namespace rdmascope
