#include "engine/wire/editing/router.hpp"

namespace rdmascope {
namespace {

struct TypeAndCode {
    std::uint8_t type;
    std::uint8_t code;
};

// In the order of RouterError.
constexpr std::array<TypeAndCode, 4> icmp_errors{{{11, 0}, {3, 13}, {3, 1}, {3, 4}}};
constexpr std::array<TypeAndCode, 4> icmpv6_errors{{{3, 0}, {1, 1}, {1, 3}, {2, 0}}};

constexpr std::array<Byte, 4> router_ipv4{192, 0, 2, 254};
constexpr std::array<Byte, 16> router_ipv6{0x20, 0x01, 0x0D, 0xB8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFE};
constexpr std::uint8_t router_ttl = 64;

// A router quotes as much as fits into an IP packet of this size, as Linux does.
constexpr std::size_t max_ipv4_error = 576;
constexpr std::size_t max_ipv6_error = 1280;

/// A packet that expires has reached the router with a TTL of 1, whatever TTL it was sent with.
ByteVector as_it_reached_the_router(const Packet& packet, RouterError error) {
    ByteVector ip = to_vector(clip(packet.frame, packet.network_at, packet.end - packet.network_at));
    if (error != RouterError::ttl_expired) return ip;
    if (packet.framing == Framing::roce_v2_ipv4) {
        Editor<Ipv4>{ip}.set(Ipv4::ttl, 1);
        Editor<Ipv4>{ip}.set(Ipv4::checksum, ipv4_checksum_of(clip(ip, 0, packet.udp_at() - packet.network_at)));
    } else {
        Editor<Ipv6>{ip}.set(Ipv6::hop_limit, 1);
    }
    return ip;
}

}  // namespace

void append_icmp_error(ByteVector& frame, const IcmpErrorFields& fields, Bytes quote) {
    const Layout ip{.framing = roce_v2_for(fields.reporter), .network_at = frame.size()};
    const std::size_t length = IcmpErrorHeader::size + quote.size();
    if (fields.reporter.is_ipv4()) {
        append_header<Ipv4>(frame)
            .set(Ipv4::version, 4)
            .set(Ipv4::header_words, Ipv4::size / 4)
            .set(Ipv4::total_length, static_cast<std::uint16_t>(Ipv4::size + length))
            .set(Ipv4::ttl, router_ttl)
            .set(Ipv4::protocol, IpProtocol::icmp)
            .set(Ipv4::source, fields.reporter.ipv4())
            .set(Ipv4::destination, fields.destination.ipv4());
    } else {
        append_header<Ipv6>(frame)
            .set(Ipv6::version, 6)
            .set(Ipv6::payload_length, static_cast<std::uint16_t>(length))
            .set(Ipv6::next_header, IpProtocol::icmpv6)
            .set(Ipv6::hop_limit, router_ttl)
            .set(Ipv6::source, fields.reporter.bytes)
            .set(Ipv6::destination, fields.destination.bytes);
    }
    const std::size_t message_at = frame.size();
    append_header<IcmpErrorHeader>(frame)
        .set(IcmpErrorHeader::type, fields.type)
        .set(IcmpErrorHeader::code, fields.code)
        .set(IcmpErrorHeader::mtu, fields.mtu);
    append(frame, quote);
    seal_icmp_error(frame, ip, message_at);
}

void seal_icmp_error(MutableBytes frame, const Layout& ip, std::size_t message_at) {
    const Bytes message = clip(frame, message_at);
    ByteVector covered;
    if (ip.framing == Framing::roce_v2_ipv4) {
        const Bytes header = clip(frame, ip.network_at, message_at - ip.network_at);
        Editor<Ipv4>{frame, ip.network_at}.set(Ipv4::checksum, ipv4_checksum_of(header));
    } else {
        // The checksum of ICMPv6 also covers both addresses, the length and the protocol.
        covered = to_vector(clip(frame, ip.network_at + Ipv6::source.offset, 2 * Ipv6::source.size()));
        append(covered, std::array<Byte, 4>{static_cast<Byte>(message.size() >> 8), static_cast<Byte>(message.size()),
                                            0, raw(IpProtocol::icmpv6)});
    }
    const std::size_t checksum_at = covered.size() + IcmpErrorHeader::checksum.offset;
    append(covered, message);
    covered.push_back(0);  // completes an odd length
    Editor<IcmpErrorHeader>{frame, message_at}.set(IcmpErrorHeader::checksum,
                                                   internet_checksum_of(covered, checksum_at));
}

bool can_be_routed(const Packet& packet) {
    return packet.is_roce_v2() && packet.ethernet_at == 0U && packet.network_at == Ethernet::size;
}

ByteVector build_router_error(const Packet& packet, RouterError error, std::uint32_t next_hop_mtu) {
    const bool is_ipv4 = packet.framing == Framing::roce_v2_ipv4;
    const auto [type, code] = (is_ipv4 ? icmp_errors : icmpv6_errors).at(raw(error));
    const std::size_t max_message = is_ipv4 ? max_ipv4_error - Ipv4::size : max_ipv6_error - Ipv6::size;
    const ByteVector dropped = as_it_reached_the_router(packet, error);

    // The router is the sender's next hop, so it has the MAC address that the packet was sent to.
    const Envelope sent = packet.envelope();
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::destination, sent.source_mac)
        .set(Ethernet::source, sent.destination_mac)
        .set(Ethernet::type, is_ipv4 ? EtherType::ipv4 : EtherType::ipv6);
    const IcmpErrorFields fields{is_ipv4 ? Gid::from(router_ipv4) : Gid::from(router_ipv6), sent.source, type, code,
                                 error == RouterError::too_big ? next_hop_mtu : 0};
    append_icmp_error(frame, fields, clip(dropped, 0, max_message - IcmpErrorHeader::size));
    return frame;
}

}  // namespace rdmascope
