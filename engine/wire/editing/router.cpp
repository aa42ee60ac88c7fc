#include "engine/wire/editing/router.hpp"

namespace rdmascope {
namespace {

/// ICMP and ICMPv6 errors have the same header. The start of the dropped packet follows it.
struct ErrorHeader {
    static constexpr std::size_t size = 8;
    static constexpr Field<ErrorHeader, std::uint8_t> type{"type", 0, 8};
    static constexpr Field<ErrorHeader, std::uint8_t> code{"code", 1, 8};
    static constexpr Field<ErrorHeader, std::uint16_t> checksum{"checksum", 2, 16};
    static constexpr Field<ErrorHeader, std::uint32_t> mtu{"MTU", 4, 32};
};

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

void append_in_ipv4(ByteVector& frame, const Gid& destination, ByteVector message) {
    append_header<Ipv4>(frame)
        .set(Ipv4::version, 4)
        .set(Ipv4::header_words, Ipv4::size / 4)
        .set(Ipv4::total_length, static_cast<std::uint16_t>(Ipv4::size + message.size()))
        .set(Ipv4::ttl, router_ttl)
        .set(Ipv4::protocol, IpProtocol::icmp)
        .set(Ipv4::source, router_ipv4)
        .set(Ipv4::destination, destination.ipv4());
    Editor<Ipv4>{frame, Ethernet::size}.set(Ipv4::checksum, ipv4_checksum_of(clip(frame, Ethernet::size)));
    Editor<ErrorHeader>{message}.set(ErrorHeader::checksum, internet_checksum_of(message));
    append(frame, message);
}

void append_in_ipv6(ByteVector& frame, const Gid& destination, ByteVector message) {
    const auto length = static_cast<std::uint16_t>(message.size());
    append_header<Ipv6>(frame)
        .set(Ipv6::version, 6)
        .set(Ipv6::payload_length, length)
        .set(Ipv6::next_header, IpProtocol::icmpv6)
        .set(Ipv6::hop_limit, router_ttl)
        .set(Ipv6::source, router_ipv6)
        .set(Ipv6::destination, destination.bytes);

    // The checksum also covers both addresses, the length and the protocol.
    ByteVector covered = to_vector(clip(frame, Ethernet::size + Ipv6::source.offset));
    append(covered, clip(frame, Ethernet::size + Ipv6::payload_length.offset, Ipv6::payload_length.size()));
    append(covered, std::array<Byte, 2>{0, raw(IpProtocol::icmpv6)});
    append(covered, message);
    Editor<ErrorHeader>{message}.set(ErrorHeader::checksum, internet_checksum_of(covered));
    append(frame, message);
}

}  // namespace

bool can_be_routed(const Packet& packet) {
    return packet.is_roce_v2() && packet.ethernet_at == 0U && packet.network_at == Ethernet::size;
}

ByteVector build_router_error(const Packet& packet, RouterError error, std::uint32_t next_hop_mtu) {
    const bool is_ipv4 = packet.framing == Framing::roce_v2_ipv4;
    const TypeAndCode numbers = (is_ipv4 ? icmp_errors : icmpv6_errors).at(raw(error));
    ByteVector message;
    append_header<ErrorHeader>(message)
        .set(ErrorHeader::type, numbers.type)
        .set(ErrorHeader::code, numbers.code)
        .set(ErrorHeader::mtu, error == RouterError::too_big ? next_hop_mtu : 0);
    append(message, as_it_reached_the_router(packet, error));
    const std::size_t whole_words = message.size() / 4 * 4;
    message.resize(std::min(whole_words, is_ipv4 ? max_ipv4_error - Ipv4::size : max_ipv6_error - Ipv6::size));

    // The router is the sender's next hop, so it has the MAC address that the packet was sent to.
    const Envelope sent = packet.envelope();
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::destination, sent.source_mac)
        .set(Ethernet::source, sent.destination_mac)
        .set(Ethernet::type, is_ipv4 ? EtherType::ipv4 : EtherType::ipv6);
    (is_ipv4 ? append_in_ipv4 : append_in_ipv6)(frame, sent.source, std::move(message));
    return frame;
}

}  // namespace rdmascope
