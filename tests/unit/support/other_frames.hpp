// Frames without RDMA that bear on a diagnosis.
#pragma once

#include "engine/wire/neighbour.hpp"
#include "tests/unit/support/packets.hpp"

namespace rdmascope::test {

inline ByteVector ip_frame(const Gid& from, const Gid& to, IpProtocol protocol, Bytes payload) {
    const bool is_from_client = from == client || from == gid("2001:db8::2");
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::source, is_from_client ? client_mac : server_mac)
        .set(Ethernet::destination, is_from_client ? server_mac : client_mac)
        .set(Ethernet::type, from.is_ipv4() ? EtherType::ipv4 : EtherType::ipv6);
    if (from.is_ipv4()) {
        append_header<Ipv4>(frame)
            .set(Ipv4::version, 4)
            .set(Ipv4::header_words, 5)
            .set(Ipv4::total_length, static_cast<std::uint16_t>(Ipv4::size + payload.size()))
            .set(Ipv4::ttl, 64)
            .set(Ipv4::protocol, protocol)
            .set(Ipv4::source, from.ipv4())
            .set(Ipv4::destination, to.ipv4());
    } else {
        append_header<Ipv6>(frame)
            .set(Ipv6::version, 6)
            .set(Ipv6::payload_length, static_cast<std::uint16_t>(payload.size()))
            .set(Ipv6::next_header, protocol)
            .set(Ipv6::hop_limit, 64)
            .set(Ipv6::source, from.bytes)
            .set(Ipv6::destination, to.bytes);
    }
    append(frame, payload);
    return frame;
}

struct IcmpType {
    std::uint8_t type = 0;
    std::uint8_t code = 0;
    std::uint16_t mtu = 0;
    std::size_t quoted = 128;  ///< bytes
};

/// From a router, about an untagged RoCEv2 frame.
inline ByteVector icmp_about(Bytes frame, const IcmpType& icmp) {
    const Gid sender = decode(LinkType::ethernet, frame).value().source.gid().value();
    ByteVector message{icmp.type, icmp.code, 0, 0, 0, 0, static_cast<Byte>(icmp.mtu >> 8), static_cast<Byte>(icmp.mtu)};
    append(message, clip(frame, Ethernet::size, icmp.quoted));
    return sender.is_ipv4() ? ip_frame(gid("192.0.2.254"), sender, IpProtocol::icmp, message)
                            : ip_frame(gid("2001:db8::fe"), sender, IpProtocol::icmpv6, message);
}

inline ByteVector tcp_from_server(std::uint8_t acknowledged, bool closes = false) {
    ByteVector header(20);
    header[11] = acknowledged;
    header[12] = 0x50;
    header[13] = closes ? 0x11 : 0x10;
    return ip_frame(server, client, IpProtocol::tcp, header);
}

inline ByteVector arp_reply(const Mac& servers_mac) {
    return build_frame(NeighbourMessage{false, server, servers_mac, client, client_mac});
}

inline void add_vlan(ByteVector& frame, std::uint8_t id) {
    frame.insert(frame.begin() + 12, {0x81, 0, 0, id});
}

}  // namespace rdmascope::test
