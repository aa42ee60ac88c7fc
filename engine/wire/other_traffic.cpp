#include "engine/wire/other_traffic.hpp"

#include "engine/wire/checksums.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

std::uint64_t number_at(Bytes bytes, std::size_t at, std::size_t size) {
    return load_be(clip(bytes, at, size));
}

/// How many things about the datagram no RoCE sender would do.
std::ptrdiff_t count_oddities(View<Udp> udp, View<Bth> bth) {
    const std::array oddities{info(bth[Bth::opcode]).operation == Operation::unknown,
                              bth[Bth::version] != 0,
                              !is_valid(bth[Bth::pkey]),
                              bth[Bth::resv6a] != 0,
                              bth[Bth::resv7] != 0,
                              udp[Udp::length] % 4 != 0};
    return std::ranges::count(oddities, true);
}

/// DNS, DHCP, TFTP, Kerberos, RPC, NTP, NetBIOS, SNMP, PTP, LDAP, QUIC, IKE, syslog, IPMI, VPNs, RADIUS, SSDP, STUN,
/// SIP.
bool is_service_port(std::uint16_t port) {
    constexpr auto ports = std::to_array<std::uint16_t>(
        {53,  67,  68,  69,  88,  111,  123,  137,  138,  161,  162,  319,  320,  389,  443,  500,
         514, 546, 547, 623, 853, 1194, 1812, 1813, 1900, 3478, 4433, 4500, 5060, 5353, 5355, 8443});
    return std::ranges::binary_search(ports, port);
}

/// One question, whose name is well formed and whose class is IN.
bool is_dns(Bytes message) {
    constexpr std::size_t header_size = 12;
    constexpr Byte max_label_size = 63;
    std::size_t at = header_size;
    while (at < message.size() && message[at] > 0 && message[at] <= max_label_size) at += message[at] + 1U;
    return number_at(message, 4, 2) == 1 && at > header_size && at + 5 <= message.size() && message[at] == 0 &&
           number_at(message, at + 3, 2) == 1;
}

bool is_quic_handshake(Bytes packet) {
    constexpr std::uint64_t version2 = 0x6B3343CF;
    const std::uint64_t version = number_at(packet, 1, 4);
    return number_at(packet, 0, 1) >= 0xC0 && (version == 1 || version == version2);
}

bool is_stun(Bytes message) {
    constexpr std::uint64_t magic_cookie = 0x2112A442;
    return number_at(message, 4, 4) == magic_cookie;
}

/// A client's request of version 3 or 4.
bool is_ntp_request(Bytes message) {
    constexpr std::size_t size = 48;
    const std::uint64_t version_and_mode = number_at(message, 0, 1) & 0x3F;
    return message.size() == size && (version_and_mode == 0x1B || version_and_mode == 0x23);
}

/// MPA's greeting, or a DDP segment of version 1 that fills the TCP segment or has another one after it.
bool is_iwarp(Bytes tcp, std::size_t size_as_sent) {
    constexpr std::string_view greeting = "MPA ID Re";
    const std::size_t header_size = 4 * (number_at(tcp, 12, 1) >> 4);
    const Bytes payload = clip(tcp, header_size);
    if (std::ranges::equal(clip(payload, 0, greeting.size()), greeting)) return true;

    const auto starts_fpdu = [&](std::size_t at) {
        return at + 4 <= payload.size() && (number_at(payload, at + 2, 2) & 0x3FF0) == 0x0140;
    };
    constexpr std::size_t length_and_crc_size = 6;
    const std::size_t fpdu_size = (number_at(payload, 0, 2) + length_and_crc_size + 3) / 4 * 4;
    return starts_fpdu(0) && (header_size + fpdu_size == size_as_sent || starts_fpdu(fpdu_size));
}

bool has_valid_icrc(const Unwrapped& found, std::size_t end) {
    return end >= found.layout.bth_at + Bth::size + icrc_size && end <= found.bytes.size() &&
           icrc_of(found.bytes, found.layout, end - icrc_size) == load_le(found.bytes.first(end).last(icrc_size));
}

/// A valid ICRC proves it. Without one, a flawless BTH with the default P_Key has to do.
bool is_roce_but_for_its_port(const Unwrapped& found, View<Udp> udp) {
    const auto bth = View<Bth>::at(found.bytes, found.layout.bth_at);
    const std::size_t end = found.layout.udp_at() + udp[Udp::length];
    if (!bth || end < found.layout.bth_at + Bth::size + icrc_size || (*bth)[Bth::version] != 0) return false;
    const bool is_flawless = is_default_pkey((*bth)[Bth::pkey]) && count_oddities(udp, *bth) == 0;
    return (is_flawless && !is_service_port(udp[Udp::destination_port])) || has_valid_icrc(found, end);
}

/// Whether an IP header and a UDP header to RoCE's port stand near the start of the bytes.
bool wraps_roce(Bytes bytes) {
    constexpr std::size_t max_wrapper_size = 96;
    for (std::size_t at = 0; at < std::min(bytes.size(), max_wrapper_size); ++at) {
        const Bytes ip = bytes.subspan(at);
        const bool is_ipv4 = ip[0] == 0x45 && peek(ip, Ipv4::protocol) == IpProtocol::udp;
        const bool is_ipv6 = peek(ip, Ipv6::version) == 6 && peek(ip, Ipv6::next_header) == IpProtocol::udp;
        if ((is_ipv4 || is_ipv6) &&
            peek(clip(ip, is_ipv4 ? Ipv4::size : Ipv6::size), Udp::destination_port) == roce_v2_port)
            return true;
    }
    return false;
}

}  // namespace

[[gnu::cold, gnu::noinline]] bool is_other_protocol(Bytes datagram) {
    const auto udp = View<Udp>::at(datagram);
    if (!udp) return false;
    const Bytes payload = clip(datagram, Udp::size);
    if (is_service_port((*udp)[Udp::source_port])) return true;
    if (is_dns(payload) || is_quic_handshake(payload) || is_stun(payload)) return true;

    // A socket fills in the UDP checksum, and nearly every RoCE sender leaves it zero. A RoCE sender that has its byte
    // order wrong puts the P_Key first.
    const auto bth = View<Bth>::at(payload);
    if (!bth || (*udp)[Udp::checksum] == 0 || is_default_pkey(static_cast<PKey>(number_at(payload, 0, 2))))
        return false;
    return is_ntp_request(payload) || count_oddities(*udp, *bth) >= 2;
}

bool looks_like_infiniband(Bytes frame) {
    const auto found = unwrap(LinkType::infiniband, frame);
    const auto bth = found ? View<Bth>::at(frame, found->layout.bth_at) : std::nullopt;
    if (!found || !bth || Lrh::link_version.load(frame) != 0 || Lrh::reserved5.load(frame) != 0 ||
        (*bth)[Bth::version] != 0)
        return false;
    if (is_default_pkey((*bth)[Bth::pkey]) && (*bth)[Bth::resv6a] == 0 && (*bth)[Bth::resv7] == 0) return true;
    return has_valid_icrc(*found, 4 * Lrh::packet_words.load(frame));
}

FrameKind kind_of(const Innermost& innermost) {
    const Unwrapped& found = innermost.found;
    if (innermost.kind.content == Content::tcp && is_iwarp(innermost.rest, innermost.rest_as_sent))
        return {Content::iwarp};
    if (innermost.kind.content != Content::udp) return innermost.kind;

    const auto udp = View<Udp>::at(found.bytes, found.layout.udp_at());
    if (!udp) return innermost.kind;
    const std::uint16_t port = (*udp)[Udp::destination_port];
    if (innermost.is_to_roce_port) return {Content::not_roce_on_roce_port, port};
    if (is_roce_but_for_its_port(found, *udp)) return {Content::roce_on_other_port, port};
    return wraps_roce(innermost.rest) ? FrameKind{Content::roce_in_unknown_udp, port} : innermost.kind;
}

}  // namespace rdmascope
