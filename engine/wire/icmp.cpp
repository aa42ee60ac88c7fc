#include "engine/wire/icmp.hpp"

#include <tuple>

#include "engine/wire/opcode.hpp"

namespace rdmascope {
namespace {

struct Icmp {
    static constexpr std::size_t size = 8;
    static constexpr Field<Icmp, std::uint8_t> type{"type", 0, 8};
    static constexpr Field<Icmp, std::uint8_t> code{"code", 1, 8};
    static constexpr Field<Icmp, std::uint32_t> ipv6_mtu{"MTU", 4, 32};
    static constexpr Field<Icmp, std::uint16_t> ipv4_mtu{"next-hop MTU", 6, 16};
};

/// RFC 792 and RFC 1812.
std::optional<IcmpError::Kind> kind_in_ipv4(std::uint8_t type, std::uint8_t code) {
    using enum IcmpError::Kind;
    constexpr std::uint8_t destination_unreachable = 3;
    constexpr std::uint8_t time_exceeded = 11;
    if (type == time_exceeded && code == 0) return ttl_expired;
    if (type != destination_unreachable) return std::nullopt;
    switch (code) {
        case 2:
        case 3: return port_unreachable;
        case 4: return too_big;
        case 9:
        case 10:
        case 13: return prohibited;
        default: return unreachable;
    }
}

/// RFC 4443.
std::optional<IcmpError::Kind> kind_in_ipv6(std::uint8_t type, std::uint8_t code) {
    using enum IcmpError::Kind;
    constexpr std::uint8_t destination_unreachable = 1;
    constexpr std::uint8_t packet_too_big = 2;
    constexpr std::uint8_t time_exceeded = 3;
    if (type == time_exceeded && code == 0) return ttl_expired;
    if (type == packet_too_big) return too_big;
    if (type != destination_unreachable) return std::nullopt;
    switch (code) {
        case 1:
        case 5:
        case 6: return prohibited;
        case 4: return port_unreachable;
        default: return unreachable;
    }
}

}  // namespace

std::optional<IcmpError> read_icmp_error(const Innermost& innermost) {
    const auto icmp = View<Icmp>::at(innermost.rest);
    if (innermost.kind.content != Content::icmp || !icmp || !innermost.ip) return std::nullopt;
    const bool is_ipv4 = innermost.ip->framing == Framing::roce_v2_ipv4;
    const auto kind = (is_ipv4 ? kind_in_ipv4 : kind_in_ipv6)((*icmp)[Icmp::type], (*icmp)[Icmp::code]);
    const Bytes quote = clip(innermost.rest, Icmp::size);
    const auto quoted = kind ? unwrap(LinkType::ip, quote) : std::nullopt;
    if (!kind || !quoted || !quoted->layout.is_roce_v2() || quoted->ports_swapped) return std::nullopt;

    const Layout& layout = quoted->layout;
    const Bytes udp = clip(quote, layout.udp_at());
    IcmpError error{.kind = *kind,
                    .reporter = ip_addresses_in(innermost.found.bytes, *innermost.ip).first,
                    .source_port = static_cast<std::uint16_t>(Udp::source_port.load(udp)),
                    .length = static_cast<std::uint32_t>(layout.udp_at() - layout.network_at + Udp::length.load(udp))};
    std::tie(error.source, error.destination) = ip_addresses_in(quote, layout);
    if (kind == IcmpError::Kind::too_big) error.mtu = is_ipv4 ? (*icmp)[Icmp::ipv4_mtu] : (*icmp)[Icmp::ipv6_mtu];

    const Bytes bth = clip(quote, layout.bth_at);
    error.dest_qp = peek(bth, Bth::dest_qp);
    if (!error.dest_qp) return error;
    const bool is_bth = Bth::version.load(bth) == 0 && *error.dest_qp != subnet_management_qp &&
                        info(static_cast<Opcode>(Bth::opcode.load(bth))).operation != Operation::unknown;
    return is_bth ? std::optional{error} : std::nullopt;
}

bool is_echo_reply(const Innermost& innermost) {
    const std::uint8_t echo_reply = innermost.ip && innermost.ip->framing == Framing::roce_v2_ipv4 ? 0 : 129;
    return innermost.kind.content == Content::icmp && peek(innermost.rest, Icmp::type) == echo_reply;
}

std::string_view to_string(IcmpError::Kind kind) {
    constexpr auto names =
        std::to_array<std::string_view>({"time exceeded", "administratively prohibited", "packet too big",
                                         "port unreachable", "destination unreachable"});
    return names.at(raw(kind));
}

}  // namespace rdmascope
