#include "engine/wire/wrappers.hpp"

#include "engine/wire/checksums.hpp"

namespace rdmascope {
namespace {

using Role = Wrapper::Role;

constexpr FrameKind cut_wrapper{Content::cut_in_headers};

enum class WrapperPort : std::uint16_t {
    esp = 4500,
    gre = 4754,
    vxlan = Vxlan::port,
    vxlan_gpe = 4790,
    geneve = 6081,
    mpls = 6635,
    linux_vxlan = 8472,
    tzsp = 37008,
};

struct Gre {
    static constexpr std::size_t size = 4;
    static constexpr std::size_t option_size = 4;
    static constexpr Field<Gre, bool> has_checksum{"C", 0, 1};
    static constexpr Field<Gre, bool> has_key{"K", 0, 1, 2};
    static constexpr Field<Gre, bool> has_sequence{"S", 0, 1, 3};
    static constexpr Field<Gre, EtherType> type{"protocol", 2, 16};
};

struct Erspan2 {
    static constexpr std::size_t size = 8;
    static constexpr Field<Erspan2, std::uint8_t> version{"version", 0, 4};
};

struct Erspan3 {
    static constexpr std::size_t size = 12;
    static constexpr std::size_t subheader_size = 8;
    static constexpr std::uint8_t ip_packet = 2;
    static constexpr Field<Erspan3, std::uint8_t> frame_type{"FT", 10, 5, 1};
    static constexpr Field<Erspan3, bool> has_subheader{"O", 11, 1, 7};
};

/// An extension of VXLAN-GPE, such as in-band telemetry.
struct GpeShim {
    static constexpr std::size_t size = 4;
    static constexpr std::uint8_t first_protocol = 0x80;
    static constexpr std::uint8_t last_protocol = 0xFD;
    static constexpr Field<GpeShim, std::size_t> extra_words{"length", 1, 8};
    static constexpr Field<GpeShim, std::uint8_t> next_protocol{"next protocol", 3, 8};
};

struct Nsh {
    static constexpr std::size_t size = 8;
    static constexpr Field<Nsh, std::size_t> words{"length", 1, 6, 2};
    static constexpr Field<Nsh, std::uint8_t> next_protocol{"next protocol", 3, 8};
};

struct Geneve {
    static constexpr std::size_t size = 8;
    static constexpr Field<Geneve, std::size_t> option_words{"option length", 0, 6, 2};
    static constexpr Field<Geneve, EtherType> type{"protocol", 2, 16};
    static constexpr Field<Geneve, std::uint32_t> vni{"VNI", 4, 24};
};

struct MplsLabel {
    static constexpr std::size_t size = 4;
    static constexpr Field<MplsLabel, bool> is_last{"S", 2, 1, 7};
};

struct Arista {
    enum class Subtype : std::uint16_t { timestamp = 1, gre_tap = 3, dzgre_a = 7, dzgre_b = 8, dzgre_timestamp = 9 };

    static constexpr std::size_t size = 4;
    static constexpr Field<Arista, Subtype> subtype{"subtype", 0, 16};
    static constexpr Field<Arista, std::uint8_t> time_format{"timestamp format", 3, 4};  ///< a part of the version
};

struct Macsec {
    static constexpr std::size_t size = 6;
    static constexpr std::size_t channel_size = 8;
    static constexpr Field<Macsec, bool> has_channel{"SC", 0, 1, 2};
    static constexpr Field<Macsec, bool> is_encrypted{"E and C", 0, 2, 4};
};

struct Tzsp {
    static constexpr std::size_t size = 4;
    static constexpr Field<Tzsp, std::uint8_t> version{"version", 0, 8};
    static constexpr Field<Tzsp, std::uint8_t> type{"type", 1, 8};
    static constexpr Field<Tzsp, std::uint16_t> encapsulation{"encapsulation", 2, 16};
};

EtherType ip_type_of(Bytes packet) {
    return peek(packet, Ipv4::version) == 6 ? EtherType::ipv6 : EtherType::ipv4;
}

/// A tag of `size` bytes, which the next Ethernet type follows.
WrapperOrKind read_tag(Bytes bytes, std::size_t size) {
    const Bytes type = clip(bytes, size, sizeof(EtherType));
    if (type.size() < sizeof(EtherType)) return cut_wrapper;
    return Wrapper{Role::tag, static_cast<EtherType>(load_be(type)), size + type.size()};
}

/// Whether more than the version says that this is an IP header or a GRH.
bool is_surely_network_header(Bytes bytes) {
    using enum IpProtocol;
    if (peek(bytes, Ipv4::version) == 4) {
        const std::size_t size = std::size_t{4} * Ipv4::header_words.load(bytes);
        return size >= Ipv4::size && size <= bytes.size() &&
               (peek(bytes, Ipv4::protocol) == udp || internet_checksum_of(bytes.first(size)) == 0);
    }
    const auto next = peek(bytes, Ipv6::next_header);
    return peek(bytes, Ipv6::version) == 6 && (next == udp || next == bth || next == gre || next == icmpv6);
}

enum class Likeness : std::uint8_t { unlike, version_only, known_type, network_header, type_and_network_header };

Likeness likeness_to_ip(Bytes bytes) {
    if (is_surely_network_header(bytes)) return Likeness::network_header;
    const auto version = peek(bytes, Ipv4::version);
    return version == 4 || version == 6 ? Likeness::version_only : Likeness::unlike;
}

Likeness likeness_to_ethernet(Bytes bytes) {
    using enum EtherType;
    auto type = peek(bytes, Ethernet::type);
    bytes = clip(bytes, Ethernet::size);
    const auto is_one_of = [&](std::initializer_list<EtherType> types) { return std::ranges::count(types, type) > 0; };
    const bool is_known = is_one_of({ipv4, ipv6, roce_v1, vlan, service_vlan, legacy_service_vlan, arp, mac_control,
                                     lldp, slow_protocols, mpls, vn_tag, arista, macsec});
    for (int tags = 0; tags < 2 && is_one_of({vlan, service_vlan, legacy_service_vlan}); ++tags) {
        type = peek(bytes, VlanTag::type);
        bytes = clip(bytes, VlanTag::size);
    }
    if (is_one_of({ipv4, ipv6, roce_v1}) && is_surely_network_header(bytes)) return Likeness::type_and_network_header;
    return is_known ? Likeness::known_type : Likeness::unlike;
}

/// MPLS does not say what follows its labels: IP, or a pseudowire's Ethernet frame with or without a control word.
/// The first four bits are no guide, since a MAC address may begin with any.
WrapperOrKind read_mpls(Bytes bytes) {
    constexpr std::size_t control_word_size = 4;
    std::size_t size = 0;
    for (bool is_last = false; !is_last; size += MplsLabel::size) {
        const auto label = View<MplsLabel>::at(bytes, size);
        if (!label) return cut_wrapper;
        is_last = (*label)[MplsLabel::is_last];
    }
    const Bytes rest = bytes.subspan(size);
    const Likeness ip = likeness_to_ip(rest);
    const Likeness bare = likeness_to_ethernet(rest);
    const Likeness after_control_word =
        peek(rest, Ipv4::version) == 0 ? likeness_to_ethernet(clip(rest, control_word_size)) : Likeness::unlike;
    const Likeness best = std::max({ip, bare, after_control_word});
    if (best == Likeness::unlike)
        return rest.size() < control_word_size + Ethernet::size ? cut_wrapper : FrameKind{Content::unknown_mpls};
    if (best == ip) return Wrapper{Role::tag, ip_type_of(rest), size};
    return Wrapper{Role::overlay, EtherType::bridged_ethernet,
                   size + (best == after_control_word ? control_word_size : 0)};
}

WrapperOrKind read_arista(Bytes bytes) {
    const auto header = View<Arista>::at(bytes);
    if (!header) return cut_wrapper;
    const std::uint8_t time_format = (*header)[Arista::time_format];
    const auto mirror_after = [](std::size_t size) {
        return Wrapper{Role::mirror, EtherType::bridged_ethernet, Arista::size + size};
    };
    switch ((*header)[Arista::subtype]) {
        case Arista::Subtype::timestamp:
        case Arista::Subtype::gre_tap:
            if (time_format != 1 && time_format != 2) break;
            return read_tag(bytes, Arista::size + (time_format == 1 ? 8 : 6));
        case Arista::Subtype::dzgre_a: return mirror_after(8);
        case Arista::Subtype::dzgre_b: return mirror_after(4);
        case Arista::Subtype::dzgre_timestamp: return mirror_after(16);
    }
    return FrameKind{Content::unknown_arista, raw((*header)[Arista::subtype])};
}

/// MACsec may only sign a frame, and leave it readable.
WrapperOrKind read_macsec(Bytes bytes) {
    const auto tag = View<Macsec>::at(bytes);
    if (!tag || (*tag)[Macsec::is_encrypted]) return FrameKind{Content::macsec};
    return read_tag(bytes, Macsec::size + ((*tag)[Macsec::has_channel] ? Macsec::channel_size : 0));
}

/// VXLAN-GPE and NSH number their payloads alike.
WrapperOrKind overlay_around(std::uint8_t next_protocol, std::size_t size, std::uint32_t vni = 0) {
    using enum EtherType;
    constexpr std::array types{ipv4, ipv6, bridged_ethernet, nsh, mpls};
    if (next_protocol == 0 || next_protocol > types.size())
        return FrameKind{Content::unknown_next_protocol, next_protocol};
    return Wrapper{Role::overlay, types.at(next_protocol - 1U), size, vni};
}

WrapperOrKind read_nsh(Bytes bytes) {
    const auto nsh = View<Nsh>::at(bytes);
    if (!nsh) return cut_wrapper;
    return overlay_around((*nsh)[Nsh::next_protocol], std::max(Nsh::size, 4 * (*nsh)[Nsh::words]));
}

WrapperOrKind read_vxlan(Bytes bytes) {
    const auto vxlan = View<Vxlan>::at(bytes);
    if (!vxlan) return cut_wrapper;
    std::size_t size = Vxlan::size;
    std::uint8_t next = (*vxlan)[Vxlan::next_protocol];
    if (!(*vxlan)[Vxlan::has_next_protocol] || next == 0)
        return Wrapper{Role::overlay, EtherType::bridged_ethernet, size, (*vxlan)[Vxlan::vni]};
    while (next >= GpeShim::first_protocol && next <= GpeShim::last_protocol) {
        const auto shim = View<GpeShim>::at(bytes, size);
        if (!shim) return cut_wrapper;
        size += GpeShim::size + 4 * (*shim)[GpeShim::extra_words];
        next = (*shim)[GpeShim::next_protocol];
    }
    return overlay_around(next, size, (*vxlan)[Vxlan::vni]);
}

WrapperOrKind read_geneve(Bytes bytes) {
    const auto geneve = View<Geneve>::at(bytes);
    if (!geneve) return cut_wrapper;
    return Wrapper{Role::overlay, (*geneve)[Geneve::type], Geneve::size + 4 * (*geneve)[Geneve::option_words],
                   (*geneve)[Geneve::vni]};
}

WrapperOrKind read_erspan3(Bytes bytes) {
    const auto erspan = View<Erspan3>::at(bytes);
    if (!erspan) return cut_wrapper;
    const std::size_t size = Erspan3::size + ((*erspan)[Erspan3::has_subheader] ? Erspan3::subheader_size : 0);
    const bool is_ip = (*erspan)[Erspan3::frame_type] == Erspan3::ip_packet;
    return Wrapper{Role::mirror, is_ip ? ip_type_of(clip(bytes, size)) : EtherType::bridged_ethernet, size};
}

/// ERSPAN type I has no header of its own, and is told from type II by having no sequence number. Some mirrors send
/// type II without one all the same.
bool is_erspan1(View<Gre> gre, Bytes rest) {
    return !gre[Gre::has_sequence] && (peek(rest, Erspan2::version) != 1 ||
                                       likeness_to_ethernet(rest) > likeness_to_ethernet(clip(rest, Erspan2::size)));
}

/// The last byte of NVGRE's key only spreads flows over paths. A key with nothing before that byte is plain GRE's.
std::uint32_t tunnel_id_of(std::uint32_t key, EtherType type) {
    return type == EtherType::bridged_ethernet && key > UINT8_MAX ? key >> 8 : key;
}

WrapperOrKind read_gre(Bytes bytes) {
    using enum EtherType;
    constexpr std::size_t spectrum_header_size = 22;
    const auto gre = View<Gre>::at(bytes);
    if (!gre) return cut_wrapper;
    const std::size_t key_at = Gre::size + ((*gre)[Gre::has_checksum] ? Gre::option_size : 0);
    const Bytes key = clip(bytes, key_at, (*gre)[Gre::has_key] ? Gre::option_size : 0);
    const std::size_t size = key_at + key.size() + ((*gre)[Gre::has_sequence] ? Gre::option_size : 0);

    const EtherType type = (*gre)[Gre::type];
    switch (type) {
        case erspan:
            return Wrapper{Role::mirror, bridged_ethernet,
                           size + (is_erspan1(*gre, clip(bytes, size)) ? 0 : Erspan2::size)};
        case spectrum_mirror: return Wrapper{Role::mirror, bridged_ethernet, size + spectrum_header_size};
        case erspan3:
        case arista: return Wrapper{Role::mirror, type, size};
        case bridged_ethernet:
        case ipv4:
        case ipv6:
        case vlan:
        case roce_v1:
        case mpls:
        case mpls_multicast:
        case nsh:
            return Wrapper{Role::overlay, type, size, tunnel_id_of(static_cast<std::uint32_t>(load_be(key)), type)};
        default: return FrameKind{Content::unknown_gre, raw(type)};
    }
}

WrapperOrKind read_tzsp(Bytes bytes) {
    constexpr std::uint8_t last_type_with_frame = 1;
    constexpr std::uint16_t ethernet = 1;
    constexpr std::uint16_t raw_ip = 7;
    constexpr Byte padding_tag = 0;
    constexpr Byte end_tag = 1;
    const auto tzsp = View<Tzsp>::at(bytes);
    if (!tzsp) return cut_wrapper;
    if ((*tzsp)[Tzsp::version] != 1 || (*tzsp)[Tzsp::type] > last_type_with_frame) return FrameKind{Content::udp};
    const std::uint16_t encapsulation = (*tzsp)[Tzsp::encapsulation];
    if (encapsulation != ethernet && encapsulation != raw_ip) return FrameKind{Content::unknown_tzsp, encapsulation};

    for (std::size_t at = Tzsp::size; at + 1 < bytes.size(); at += bytes[at] == padding_tag ? 1U : 2U + bytes[at + 1]) {
        if (bytes[at] != end_tag) continue;
        const EtherType next = encapsulation == raw_ip ? ip_type_of(clip(bytes, at + 1)) : EtherType::bridged_ethernet;
        return Wrapper{Role::mirror, next, at + 1};
    }
    return cut_wrapper;
}

}  // namespace

// These three stay out of line, so that a packet without wrappers does not pay for them.

[[gnu::noinline]] WrapperOrKind read_ethernet_wrapper(EtherType type, Bytes bytes) {
    using enum EtherType;
    constexpr std::uint16_t max_llc_length = 1500;
    switch (type) {
        case vn_tag: return read_tag(bytes, 4);
        case e_tag:
        case cisco_metadata: return read_tag(bytes, 6);
        case arista: return read_arista(bytes);
        case macsec: return read_macsec(bytes);
        case mpls:
        case mpls_multicast: return read_mpls(bytes);
        case nsh: return read_nsh(bytes);
        case erspan: return Wrapper{Role::mirror, bridged_ethernet, Erspan2::size};
        case erspan3: return read_erspan3(bytes);
        case arp: return FrameKind{Content::arp};
        case mac_control: return FrameKind{Content::mac_control};
        case slow_protocols:
        case eapol:
        case lldp:
        case ptp: return FrameKind{Content::network_control};
        default: break;
    }
    // Spanning tree and its like have a length in place of the type.
    const bool is_llc = raw(type) > 0 && raw(type) <= max_llc_length;
    return is_llc ? FrameKind{Content::network_control} : FrameKind{Content::unknown_ethertype, raw(type)};
}

[[gnu::noinline]] WrapperOrKind read_ip_wrapper(IpProtocol protocol, Bytes bytes) {
    using enum IpProtocol;
    switch (protocol) {
        case gre: return read_gre(bytes);
        case ipv4: return Wrapper{Role::overlay, EtherType::ipv4};
        case ipv6: return Wrapper{Role::overlay, EtherType::ipv6};
        case mpls: return Wrapper{Role::overlay, EtherType::mpls};
        case ethernet: return Wrapper{Role::overlay, EtherType::bridged_ethernet};
        case tcp: return FrameKind{Content::tcp};
        case esp: return FrameKind{Content::esp};
        case icmp:
        case icmpv6: return FrameKind{Content::icmp};
        case igmp:
        case ospf:
        case pim:
        case vrrp: return FrameKind{Content::network_control};
        default: return FrameKind{Content::unknown_ip_protocol, raw(protocol)};
    }
}

[[gnu::noinline]] WrapperOrKind read_udp_wrapper(std::uint16_t destination_port, Bytes bytes) {
    switch (WrapperPort{destination_port}) {
        case WrapperPort::vxlan:
        case WrapperPort::vxlan_gpe:
        case WrapperPort::linux_vxlan: return read_vxlan(bytes);
        case WrapperPort::geneve: return read_geneve(bytes);
        case WrapperPort::gre: return read_gre(bytes);
        case WrapperPort::mpls: return Wrapper{Role::overlay, EtherType::mpls};
        case WrapperPort::tzsp: return read_tzsp(bytes);
        // IKE shares this port, and has four zeros in place of the SPI.
        case WrapperPort::esp: return FrameKind{load_be(clip(bytes, 0, 4)) != 0 ? Content::esp : Content::udp};
    }
    return FrameKind{Content::udp};
}

}  // namespace rdmascope
