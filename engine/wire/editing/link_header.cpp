#include "engine/wire/editing/link_header.hpp"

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

ByteVector with_plain_link_header(const Packet& packet) {
    if (packet.is_infiniband()) return to_vector(clip(packet.frame, packet.lrh_at()));
    const Envelope envelope = packet.envelope();
    const std::uint16_t outer_vlan = packet.segment.outer_vlan;
    const EtherType inner_type = packet.priority ? EtherType::vlan : ether_type_of(packet);
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::destination, envelope.destination_mac)
        .set(Ethernet::source, envelope.source_mac)
        .set(Ethernet::type, outer_vlan != 0 ? EtherType::service_vlan : inner_type);
    if (outer_vlan != 0) append_header<VlanTag>(frame).set(VlanTag::id, outer_vlan).set(VlanTag::type, inner_type);
    if (packet.priority) {
        append_header<VlanTag>(frame)
            .set(VlanTag::priority, *packet.priority)
            .set(VlanTag::id, packet.segment.vlan)
            .set(VlanTag::type, ether_type_of(packet));
    }
    append(frame, clip(packet.frame, packet.network_at));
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
