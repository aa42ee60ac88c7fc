#include "engine/wire/neighbour.hpp"

#include "engine/wire/checksums.hpp"

namespace rdmascope {
namespace {

struct Arp {
    static constexpr std::size_t size = 28;
    static constexpr Field<Arp, std::uint64_t> address_kinds{"hardware and protocol, and their sizes", 0, 48};
    static constexpr Field<Arp, std::uint16_t> operation{"operation", 6, 16};
    static constexpr Run<Arp> sender_mac{"sender MAC", 8, 6};
    static constexpr Run<Arp> sender{"sender", 14, 4};
    static constexpr Run<Arp> target_mac{"target MAC", 18, 6};
    static constexpr Run<Arp> target{"target", 24, 4};

    static constexpr std::uint64_t ethernet_and_ipv4 = 0x0001'0800'06'04;
    static constexpr std::uint16_t request = 1;
    static constexpr std::uint16_t reply = 2;
};

struct Discovery {
    static constexpr std::size_t size = 24;
    static constexpr Field<Discovery, std::uint8_t> type{"type", 0, 8};
    static constexpr Field<Discovery, std::uint16_t> checksum{"checksum", 2, 16};
    static constexpr Field<Discovery, bool> solicited{"solicited", 4, 1, 1};
    static constexpr Field<Discovery, bool> overrides{"override", 4, 1, 2};
    static constexpr Run<Discovery> target{"target", 8, 16};

    static constexpr std::uint8_t solicitation = 135;
    static constexpr std::uint8_t advertisement = 136;
};

struct MacOption {
    static constexpr std::size_t size = 8;
    static constexpr Field<MacOption, std::uint8_t> type{"type", 0, 8};
    static constexpr Field<MacOption, std::uint8_t> units{"length", 1, 8};
    static constexpr Run<MacOption> mac{"MAC", 2, 6};

    static constexpr std::uint8_t of_source = 1;
    static constexpr std::uint8_t of_target = 2;
};

Mac mac_from(Bytes field) {
    Mac mac{};
    std::ranges::copy(field, mac.begin());
    return mac;
}

std::optional<NeighbourMessage> read_arp(Bytes payload) {
    const auto arp = View<Arp>::at(payload);
    if (!arp || (*arp)[Arp::address_kinds] != Arp::ethernet_and_ipv4) return std::nullopt;
    const bool is_request = (*arp)[Arp::operation] == Arp::request;
    if (!is_request && (*arp)[Arp::operation] != Arp::reply) return std::nullopt;
    return NeighbourMessage{is_request, Gid::from((*arp)[Arp::sender]), mac_from((*arp)[Arp::sender_mac]),
                            Gid::from((*arp)[Arp::target]), is_request ? Mac{} : mac_from((*arp)[Arp::target_mac])};
}

std::optional<NeighbourMessage> read_discovery(View<Ethernet> ethernet, Bytes payload) {
    const auto ip = View<Ipv6>::at(payload);
    const auto message = View<Discovery>::at(payload, Ipv6::size);
    if (!ip || !message || (*ip)[Ipv6::next_header] != IpProtocol::icmpv6) return std::nullopt;
    const Gid subject = Gid::from((*message)[Discovery::target]);
    const Mac mac = mac_from(ethernet[Ethernet::source]);
    if ((*message)[Discovery::type] == Discovery::solicitation)
        return NeighbourMessage{true, Gid::from((*ip)[Ipv6::source]), mac, subject};
    if ((*message)[Discovery::type] != Discovery::advertisement) return std::nullopt;
    return NeighbourMessage{false, subject, mac, Gid::from((*ip)[Ipv6::destination]),
                            mac_from(ethernet[Ethernet::destination])};
}

ByteVector start_frame(const Mac& destination, const Mac& source, EtherType type) {
    ByteVector frame;
    append_header<Ethernet>(frame)
        .set(Ethernet::destination, destination)
        .set(Ethernet::source, source)
        .set(Ethernet::type, type);
    return frame;
}

ByteVector build_arp(const NeighbourMessage& message) {
    constexpr Mac broadcast{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
    ByteVector frame =
        start_frame(message.is_request ? broadcast : message.target_mac, message.sender_mac, EtherType::arp);
    append_header<Arp>(frame)
        .set(Arp::address_kinds, Arp::ethernet_and_ipv4)
        .set(Arp::operation, message.is_request ? Arp::request : Arp::reply)
        .set(Arp::sender_mac, message.sender_mac)
        .set(Arp::sender, message.sender.ipv4())
        .set(Arp::target_mac, message.target_mac)
        .set(Arp::target, message.target.ipv4());
    return frame;
}

ByteVector build_discovery(const NeighbourMessage& message) {
    constexpr std::uint16_t length = Discovery::size + MacOption::size;
    constexpr std::uint8_t never_routed = 255;
    const auto& target = message.target.bytes;
    // A solicitation goes to the group of those whose addresses end in the same three bytes.
    const Gid group{{0xFF, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xFF, target[13], target[14], target[15]}};
    const Mac group_mac{0x33, 0x33, 0xFF, target[13], target[14], target[15]};
    const Gid& destination = message.is_request ? group : message.target;

    ByteVector frame =
        start_frame(message.is_request ? group_mac : message.target_mac, message.sender_mac, EtherType::ipv6);
    append_header<Ipv6>(frame)
        .set(Ipv6::version, 6)
        .set(Ipv6::payload_length, length)
        .set(Ipv6::next_header, IpProtocol::icmpv6)
        .set(Ipv6::hop_limit, never_routed)
        .set(Ipv6::source, message.sender.bytes)
        .set(Ipv6::destination, destination.bytes);
    append_header<Discovery>(frame)
        .set(Discovery::type, message.is_request ? Discovery::solicitation : Discovery::advertisement)
        .set(Discovery::solicited, !message.is_request)
        .set(Discovery::overrides, !message.is_request)
        .set(Discovery::target, message.is_request ? target : message.sender.bytes);
    append_header<MacOption>(frame)
        .set(MacOption::type, message.is_request ? MacOption::of_source : MacOption::of_target)
        .set(MacOption::units, 1)
        .set(MacOption::mac, message.sender_mac);

    ByteVector covered = to_vector(clip(frame, Ethernet::size + Ipv6::source.offset));
    append(covered, std::array<Byte, 4>{0, length, 0, raw(IpProtocol::icmpv6)});
    Editor<Discovery>{frame, Ethernet::size + Ipv6::size}.set(Discovery::checksum, internet_checksum_of(covered));
    return frame;
}

}  // namespace

std::optional<NeighbourMessage> read_neighbour_message(Bytes frame) {
    const auto ethernet = View<Ethernet>::at(frame);
    const Bytes payload = clip(frame, Ethernet::size);
    if (ethernet && (*ethernet)[Ethernet::type] == EtherType::arp) return read_arp(payload);
    if (ethernet && (*ethernet)[Ethernet::type] == EtherType::ipv6) return read_discovery(*ethernet, payload);
    return std::nullopt;
}

std::optional<NeighbourMessage> read_neighbour_message(const Innermost& innermost) {
    const Unwrapped& found = innermost.found;
    if (innermost.kind.content == Content::arp) return read_arp(clip(found.bytes, innermost.rest_at));
    const auto ethernet = found.ethernet_at ? View<Ethernet>::at(found.bytes, *found.ethernet_at) : std::nullopt;
    if (!ethernet || !innermost.ip || innermost.ip->framing != Framing::roce_v2_ipv6) return std::nullopt;
    return read_discovery(*ethernet, clip(found.bytes, innermost.ip->network_at));
}

ByteVector build_frame(const NeighbourMessage& message) {
    return message.target.is_ipv4() ? build_arp(message) : build_discovery(message);
}

std::optional<std::pair<Gid, Gid>> ip_addresses_in(Bytes frame) {
    const auto type = peek(frame, Ethernet::type);
    if (const auto ip = View<Ipv4>::at(frame, Ethernet::size); ip && type == EtherType::ipv4)
        return std::pair{Gid::from((*ip)[Ipv4::source]), Gid::from((*ip)[Ipv4::destination])};
    if (const auto ip = View<Ipv6>::at(frame, Ethernet::size); ip && type == EtherType::ipv6)
        return std::pair{Gid::from((*ip)[Ipv6::source]), Gid::from((*ip)[Ipv6::destination])};
    return std::nullopt;
}

}  // namespace rdmascope
