#include "engine/wire/unwrap.hpp"

#include <utility>

namespace rdmascope {
namespace {

constexpr std::uint16_t vxlan_port = 4789;
constexpr std::uint16_t linux_vxlan_port = 8472;
constexpr std::uint16_t geneve_port = 6081;
constexpr std::size_t vxlan_size = 8;
constexpr std::size_t erspan2_size = 8;

struct LinuxCooked {
    static constexpr std::size_t size = 16;
    static constexpr Field<LinuxCooked, EtherType> type{"protocol", 14, 16};
};

struct LinuxCooked2 {
    static constexpr std::size_t size = 20;
    static constexpr Field<LinuxCooked2, EtherType> type{"protocol", 0, 16};
};

struct Gre {
    static constexpr std::size_t size = 4;
    static constexpr Field<Gre, bool> has_checksum{"C", 0, 1};
    static constexpr Field<Gre, bool> has_key{"K", 0, 1, 2};
    static constexpr Field<Gre, bool> has_sequence{"S", 0, 1, 3};
    static constexpr Field<Gre, EtherType> type{"protocol", 2, 16};
};

struct Erspan3 {
    static constexpr std::size_t size = 12;
    static constexpr std::size_t subheader_size = 8;
    static constexpr Field<Erspan3, bool> has_subheader{"O", 11, 1, 7};
};

struct Geneve {
    static constexpr std::size_t size = 8;
    static constexpr Field<Geneve, std::size_t> option_words{"option length", 0, 6, 2};
    static constexpr Field<Geneve, EtherType> type{"protocol", 2, 16};
};

/// An IP header that has been read past.
struct IpLayer {
    Framing framing;
    std::size_t at;
    std::size_t end;
    IpProtocol protocol;
};

/// Peels one layer at a time. Each step says whether there is another to peel.
class Peeler {
public:
    Peeler(Bytes frame, Unwrapped& found) : found_{found} { found_.bytes = frame; }

    /// Whether it holds RDMA.
    bool peel(LinkType link) {
        bool more = enter_link(link);
        for (std::size_t layer = 0; more && layer < max_layers; ++layer) more = enter_layer();
        if (more) too_deep_ = TooDeep::layers;
        return is_rdma_;
    }

    // These are for after peel().
    TooDeep too_deep() const { return too_deep_; }

    std::optional<MacControl> mac_control() const {
        if (type_ != EtherType::mac_control) return std::nullopt;
        return MacControl{found_.ethernet_at ? clip(found_.bytes, *found_.ethernet_at, Ethernet::size) : Bytes{},
                          clip(found_.bytes, at_)};
    }

private:
    template <typename Header>
    std::optional<View<Header>> take() {
        return View<Header>::at(found_.bytes, std::exchange(at_, at_ + Header::size));
    }

    template <typename Header>
    bool take_type_from() {
        const auto header = take<Header>();
        if (header) type_ = (*header)[Header::type];
        return header.has_value();
    }

    bool expect(EtherType type, std::size_t skip = 0) {
        type_ = type;
        at_ += skip;
        return true;
    }

    bool arrive(Framing framing, std::size_t network_at) {
        found_.layout = {framing, network_at, at_};
        is_rdma_ = at_ <= found_.bytes.size();
        return false;
    }

    std::uint8_t ip_version() const { return peek(clip(found_.bytes, at_), Ipv4::version).value_or(0); }

    bool enter_link(LinkType link) {
        switch (link) {
            case LinkType::ethernet: return expect(EtherType::bridged_ethernet);
            case LinkType::linux_cooked: return take_type_from<LinuxCooked>();
            case LinkType::linux_cooked2: return take_type_from<LinuxCooked2>();
            case LinkType::ip: return expect(ip_version() == 6 ? EtherType::ipv6 : EtherType::ipv4);
            case LinkType::infiniband: return enter_lrh();
            case LinkType::other: break;
        }
        return false;
    }

    bool enter_layer() {
        switch (type_) {
            case EtherType::bridged_ethernet: found_.ethernet_at.emplace(at_); return take_type_from<Ethernet>();
            case EtherType::vlan:
            case EtherType::service_vlan:
            case EtherType::legacy_service_vlan:
                found_.priority = peek(clip(found_.bytes, at_), VlanTag::priority);
                return take_type_from<VlanTag>();
            case EtherType::arp:
            case EtherType::mac_control: break;
            case EtherType::ipv4:
            case EtherType::ipv6: return enter_ip();
            case EtherType::roce_v1: at_ += Grh::size; return arrive(Framing::roce_v1, at_ - Grh::size);
            case EtherType::erspan: return expect(EtherType::bridged_ethernet, erspan2_size);
            case EtherType::erspan3: {
                const auto erspan = take<Erspan3>();
                return erspan && expect(EtherType::bridged_ethernet,
                                        (*erspan)[Erspan3::has_subheader] ? Erspan3::subheader_size : 0);
            }
        }
        return false;
    }

    bool enter_lrh() {
        const auto lrh = take<Lrh>();
        if (!lrh || (*lrh)[Lrh::next_header] < LinkNextHeader::bth) return false;
        if ((*lrh)[Lrh::next_header] == LinkNextHeader::bth) return arrive(Framing::ib_local, at_);
        at_ += Grh::size;
        return arrive(Framing::ib_global, Lrh::size);
    }

    /// Either the Ethernet type or the version may be the wrong one. The reading that finds UDP wins.
    bool enter_ip() {
        const std::size_t start = at_;
        const bool typed_ipv4 = type_ == EtherType::ipv4;
        const bool other_version = ip_version() == (typed_ipv4 ? 6 : 4);
        auto ip = typed_ipv4 ? take_ipv4() : take_ipv6();
        found_.wrong_ethertype = other_version && (!ip || ip->protocol != IpProtocol::udp);
        if (found_.wrong_ethertype) {
            at_ = start;
            ip = typed_ipv4 ? take_ipv6() : take_ipv4();
        }
        if (!ip) return false;
        if (ip->protocol == IpProtocol::udp) return enter_udp(*ip);
        enter_tunnel(*ip);
        if (ip->protocol == IpProtocol::gre) return enter_gre();
        if (ip->protocol == IpProtocol::ipv4) return expect(EtherType::ipv4);
        return ip->protocol == IpProtocol::ipv6 && expect(EtherType::ipv6);
    }

    std::optional<IpLayer> take_ipv4() {
        const std::size_t start = at_;
        const auto ip = take<Ipv4>();
        if (!ip || (*ip)[Ipv4::fragment_offset] != 0) return std::nullopt;
        at_ = start + std::max(Ipv4::size, std::size_t{4} * (*ip)[Ipv4::header_words]);
        found_.more_fragments = (*ip)[Ipv4::more_fragments];
        return IpLayer{Framing::roce_v2_ipv4, start, start + (*ip)[Ipv4::total_length], (*ip)[Ipv4::protocol]};
    }

    std::optional<IpLayer> take_ipv6() {
        using enum IpProtocol;
        const std::size_t start = at_;
        const auto ip = take<Ipv6>();
        if (!ip) return std::nullopt;
        found_.more_fragments = false;
        IpProtocol next = (*ip)[Ipv6::next_header];
        while (next == hop_by_hop || next == routing || next == fragment || next == destination_options) {
            const auto extension = take<Ipv6Extension>();
            if (!extension) return std::nullopt;
            if (next == fragment) {
                if ((*extension)[Ipv6Extension::fragment_offset] != 0) return std::nullopt;
                found_.more_fragments = (*extension)[Ipv6Extension::more_fragments];
            } else {
                at_ += Ipv6Extension::size * (*extension)[Ipv6Extension::extra_units];
            }
            if (at_ - start > Ipv6::size + max_ip_option_bytes) {
                if (at_ <= found_.bytes.size()) too_deep_ = TooDeep::ip_options;
                return std::nullopt;
            }
            next = (*extension)[Ipv6Extension::next_header];
        }
        return IpLayer{Framing::roce_v2_ipv6, start, start + Ipv6::size + (*ip)[Ipv6::payload_length], next};
    }

    /// What follows the tunnel's packet, such as an FCS, is no part of the frame inside it.
    void enter_tunnel(const IpLayer& ip) {
        if (ip.end > at_) found_.bytes = clip(found_.bytes, 0, ip.end);
        found_.ethernet_at.reset();
        found_.priority.reset();
    }

    bool enter_udp(const IpLayer& ip) {
        const auto udp = take<Udp>();
        if (!udp) return false;
        const std::uint16_t port = (*udp)[Udp::destination_port];
        if (port == vxlan_port || port == linux_vxlan_port) {
            enter_tunnel(ip);
            return expect(EtherType::bridged_ethernet, vxlan_size);
        }
        if (port == geneve_port) {
            enter_tunnel(ip);
            const auto geneve = take<Geneve>();
            return geneve && expect((*geneve)[Geneve::type], 4 * (*geneve)[Geneve::option_words]);
        }
        found_.ports_swapped = port != roce_v2_port;
        return (port == roce_v2_port || (*udp)[Udp::source_port] == roce_v2_port) && arrive(ip.framing, ip.at);
    }

    bool enter_gre() {
        const auto gre = take<Gre>();
        if (!gre) return false;
        for (const auto& option : {Gre::has_checksum, Gre::has_key, Gre::has_sequence}) {
            if ((*gre)[option]) at_ += 4;
        }
        // ERSPAN type I has no header of its own, and is told from type II by having no sequence number.
        const bool erspan1 = (*gre)[Gre::type] == EtherType::erspan && !(*gre)[Gre::has_sequence];
        return expect(erspan1 && !starts_with_erspan2() ? EtherType::bridged_ethernet : (*gre)[Gre::type]);
    }

    /// Some mirrors send type II without a sequence number all the same.
    bool starts_with_erspan2() const {
        const auto type = peek(clip(found_.bytes, at_), Ethernet::type);
        return ip_version() == 1 && type != EtherType::ipv4 && type != EtherType::ipv6 && type != EtherType::vlan &&
               type != EtherType::roce_v1;
    }

    Unwrapped& found_;
    std::size_t at_ = 0;
    EtherType type_{};
    TooDeep too_deep_ = TooDeep::no;
    bool is_rdma_ = false;
};

}  // namespace

std::string_view to_string(Framing framing) {
    constexpr auto names =
        std::to_array<std::string_view>({"RoCEv2/IPv4", "RoCEv2/IPv6", "RoCEv1", "InfiniBand", "InfiniBand with GRH"});
    return names.at(raw(framing));
}

std::optional<Unwrapped> unwrap(LinkType link, Bytes frame) {
    std::optional<Unwrapped> found{std::in_place};
    if (!Peeler{frame, *found}.peel(link)) found.reset();
    return found;
}

TooDeep is_too_deep(LinkType link, Bytes frame) {
    Unwrapped found;
    Peeler peeler{frame, found};
    return peeler.peel(link) ? TooDeep::no : peeler.too_deep();
}

std::optional<MacControl> unwrap_mac_control(LinkType link, Bytes frame) {
    Unwrapped found;
    Peeler peeler{frame, found};
    peeler.peel(link);
    return peeler.mac_control();
}

}  // namespace rdmascope
