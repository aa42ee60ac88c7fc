#include "engine/wire/unwrap.hpp"

#include <utility>

#include "engine/wire/roce_ports.hpp"
#include "engine/wire/wrappers.hpp"

namespace rdmascope {
namespace {

struct LinuxCooked {
    static constexpr std::size_t size = 16;
    static constexpr Field<LinuxCooked, EtherType> type{"protocol", 14, 16};
};

struct LinuxCooked2 {
    static constexpr std::size_t size = 20;
    static constexpr Field<LinuxCooked2, EtherType> type{"protocol", 0, 16};
};

[[gnu::noinline]] bool is_extra_roce_port(std::uint16_t port) {
    return std::ranges::count(extra_roce_ports(), port) > 0;
}

bool is_roce_port(std::uint16_t port) {
    return port == roce_v2_port || is_extra_roce_port(port);
}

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
    Peeler(Bytes frame, std::size_t start, Unwrapped& found) : found_{found}, at_{start} { found_.bytes = frame; }

    /// Whether it holds RDMA.
    bool peel(LinkType link) {
        bool more = enter_link(link);
        for (std::size_t layer = 0; more && layer < max_layers; ++layer) more = enter_layer();
        if (more) stop({Content::too_many_layers, max_layers});
        return is_rdma_;
    }

    // These are for after peel().
    Innermost innermost() const {
        const std::size_t size = std::max(ip_end_, at_) - at_;
        return {kind_, found_, clip(found_.bytes, at_, size), size, is_rdma_ && !found_.ports_swapped, is_mirrored_,
                ip_,   at_};
    }

    std::optional<LinkControl> link_control(EtherType type) const {
        if (type_ != type) return std::nullopt;
        return LinkControl{found_.ethernet_at ? clip(found_.bytes, *found_.ethernet_at, Ethernet::size) : Bytes{},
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

    bool expect(EtherType type) {
        type_ = type;
        return true;
    }

    /// A step that fails without calling this has run out of bytes.
    bool stop(FrameKind kind) {
        kind_ = kind;
        return false;
    }

    Bytes rest() const { return clip(found_.bytes, at_); }

    bool arrive(Framing framing, std::size_t network_at) {
        found_.layout = {framing, network_at, at_};
        is_rdma_ = at_ <= found_.bytes.size();
        return false;
    }

    std::uint8_t ip_version() const { return peek(rest(), Ipv4::version).value_or(0); }

    bool enter_link(LinkType link) {
        switch (link) {
            case LinkType::ethernet: return expect(EtherType::bridged_ethernet);
            case LinkType::linux_cooked: return take_type_from<LinuxCooked>();
            case LinkType::linux_cooked2: return take_type_from<LinuxCooked2>();
            case LinkType::ip: return expect(ip_version() == 6 ? EtherType::ipv6 : EtherType::ipv4);
            case LinkType::infiniband: return enter_lrh();
            case LinkType::other: break;
        }
        return stop({Content::unknown_link});
    }

    bool enter_layer() {
        switch (type_) {
            case EtherType::bridged_ethernet: found_.ethernet_at.emplace(at_); return take_type_from<Ethernet>();
            case EtherType::vlan:
            case EtherType::service_vlan:
            case EtherType::legacy_service_vlan: return enter_vlan();
            case EtherType::ipv4:
            case EtherType::ipv6: return enter_ip();
            case EtherType::roce_v1: at_ += Grh::size; return arrive(Framing::roce_v1, at_ - Grh::size);
            default: return enter_wrapper(read_ethernet_wrapper(type_, rest()));
        }
    }

    bool enter_vlan() {
        const auto tag = take<VlanTag>();
        if (!tag) return false;
        found_.priority = (*tag)[VlanTag::priority];
        Segment& segment = found_.segment;
        if (const std::uint16_t id = (*tag)[VlanTag::id]; id != 0) segment.outer_vlan = std::exchange(segment.vlan, id);
        return expect((*tag)[VlanTag::type]);
    }

    bool enter_wrapper(const WrapperOrKind& read) {
        const Wrapper* wrapper = std::get_if<Wrapper>(&read);
        if (wrapper == nullptr) return stop(std::get<FrameKind>(read));
        if (wrapper->role != Wrapper::Role::tag) {
            // What follows the tunnel's packet, such as an FCS, is no part of the frame inside it.
            if (ip_end_ > at_) found_.bytes = clip(found_.bytes, 0, ip_end_);
            found_.ethernet_at.reset();
            found_.priority.reset();
            ip_.reset();
            const bool is_mirror = wrapper->role == Wrapper::Role::mirror;
            const std::uint32_t outer_id = is_mirror ? 0 : found_.segment.tunnel_id;
            found_.segment = {.tunnel_id = wrapper->tunnel_id != 0 ? wrapper->tunnel_id : outer_id};
            is_mirrored_ |= is_mirror;
        }
        at_ += wrapper->size;
        return expect(wrapper->next);
    }

    bool enter_lrh() {
        const auto lrh = take<Lrh>();
        if (!lrh) return false;
        if ((*lrh)[Lrh::next_header] < LinkNextHeader::bth) return stop({Content::raw_infiniband});
        if ((*lrh)[Lrh::next_header] == LinkNextHeader::bth) return arrive(Framing::ib_local, at_);
        at_ += Grh::size;
        return arrive(Framing::ib_global, at_ - Grh::size);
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
            kind_ = {Content::cut_in_headers};
            ip = typed_ipv4 ? take_ipv6() : take_ipv4();
        }
        if (!ip) return false;
        ip_end_ = ip->end;
        ip_ = Layout{ip->framing, ip->at, at_};
        return ip->protocol == IpProtocol::udp ? enter_udp(*ip) : enter_wrapper(read_ip_wrapper(ip->protocol, rest()));
    }

    std::optional<IpLayer> give_up(FrameKind kind) {
        stop(kind);
        return std::nullopt;
    }

    std::optional<IpLayer> take_ipv4() {
        const std::size_t start = at_;
        const auto ip = take<Ipv4>();
        if (!ip) return std::nullopt;
        if ((*ip)[Ipv4::fragment_offset] != 0) return give_up({Content::ip_fragment});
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
                if ((*extension)[Ipv6Extension::fragment_offset] != 0) return give_up({Content::ip_fragment});
                found_.more_fragments = (*extension)[Ipv6Extension::more_fragments];
            } else {
                at_ += Ipv6Extension::size * (*extension)[Ipv6Extension::extra_units];
            }
            if (at_ - start > Ipv6::size + max_ip_option_bytes) {
                if (at_ > found_.bytes.size()) return std::nullopt;
                return give_up({Content::too_many_ip_options, max_ip_option_bytes});
            }
            next = (*extension)[Ipv6Extension::next_header];
        }
        return IpLayer{Framing::roce_v2_ipv6, start, start + Ipv6::size + (*ip)[Ipv6::payload_length], next};
    }

    bool enter_udp(const IpLayer& ip) {
        const auto udp = take<Udp>();
        if (!udp) return false;
        const std::uint16_t port = (*udp)[Udp::destination_port];
        if (!is_roce_port(port)) [[unlikely]] {
            if (enter_wrapper(read_udp_wrapper(port, rest()))) return true;
            found_.layout = {ip.framing, ip.at, at_};
            if (!is_roce_port((*udp)[Udp::source_port])) return false;
            found_.ports_swapped = true;
        }
        kind_ = {Content::udp};  // if decode() finds that it is no RoCE after all
        return arrive(ip.framing, ip.at);
    }

    Unwrapped& found_;
    std::size_t at_;
    std::size_t ip_end_ = 0;  ///< of the innermost IP packet so far
    std::optional<Layout> ip_;
    EtherType type_{};
    FrameKind kind_{Content::cut_in_headers};
    bool is_mirrored_ = false;
    bool is_rdma_ = false;
};

}  // namespace

std::string_view to_string(Framing framing) {
    constexpr auto names =
        std::to_array<std::string_view>({"RoCEv2/IPv4", "RoCEv2/IPv6", "RoCEv1", "InfiniBand", "InfiniBand with GRH"});
    return names.at(raw(framing));
}

std::optional<Unwrapped> unwrap(LinkType link, Bytes frame, std::size_t start) {
    std::optional<Unwrapped> found{std::in_place};
    if (!Peeler{frame, start, *found}.peel(link)) found.reset();
    return found;
}

Innermost find_innermost(LinkType link, Bytes frame, std::size_t start) {
    Unwrapped found;
    Peeler peeler{frame, start, found};
    peeler.peel(link);
    return peeler.innermost();
}

std::pair<Gid, Gid> ip_addresses_in(Bytes frame, const Layout& ip) {
    if (ip.framing == Framing::roce_v2_ipv4) {
        const auto header = View<Ipv4>::at(frame, ip.network_at).value();
        return {Gid::from(header[Ipv4::source]), Gid::from(header[Ipv4::destination])};
    }
    const auto header = View<Ipv6>::at(frame, ip.network_at).value();
    return {Gid::from(header[Ipv6::source]), Gid::from(header[Ipv6::destination])};
}

std::optional<LinkControl> unwrap_link_control(LinkType link, Bytes frame, EtherType type) {
    Unwrapped found;
    Peeler peeler{frame, 0, found};
    peeler.peel(link);
    return peeler.link_control(type);
}

}  // namespace rdmascope
