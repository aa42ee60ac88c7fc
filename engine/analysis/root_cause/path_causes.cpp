#include "engine/analysis/root_cause/path_causes.hpp"

#include "engine/base/number_format.hpp"

namespace rdmascope {

constexpr RootCauseKind root_causes::ttl_expired{
    .id = "ttl-expired",
    .title = "The TTL of the packets is too small",
    .explanation =
        "A router answers RDMA packets with ICMP time exceeded. Either the sender's hop limit is too small for a "
        "routed path, or the path has a routing loop. Without ICMP, a TTL of 1 on packets that are never answered "
        "suggests it."};

constexpr RootCauseKind root_causes::firewall{
    .id = "firewall",
    .title = "A firewall blocks RoCE",
    .explanation =
        "RDMA packets get ICMP administratively prohibited or port unreachable, or they are never answered although "
        "the peer answers other traffic. A peer without an RDMA device on that interface looks the same."};

constexpr RootCauseKind root_causes::network_mtu{
    .id = "network-mtu",
    .title = "The network cannot carry packets of the path MTU",
    .explanation =
        "Small packets arrive and large ones do not, or a router sends ICMP fragmentation needed or packet too big. "
        "RoCE packets are never fragmented, so every port on the path must carry the path MTU and the headers."};

constexpr RootCauseKind root_causes::path_down{
    .id = "path-down",
    .title = "The path to the peer is down",
    .explanation =
        "Retries get no response, and nothing else between the two hosts is seen to work at that time. ICMP "
        "destination unreachable proves it, and unanswered ARP or neighbour solicitations support it."};

constexpr RootCauseKind root_causes::wrong_mac{
    .id = "wrong-mac",
    .title = "The frames go to a wrong MAC address",
    .explanation =
        "Packets that do not arrive have a destination MAC that is zero, or the sender's own, or not the one that the "
        "peer uses on the same link. Two ARP replies for one address are a common reason."};

constexpr RootCauseKind root_causes::vlan_mismatch{
    .id = "vlan-mismatch",
    .title = "The hosts use different VLANs",
    .explanation =
        "Packets that do not arrive have another VLAN tag than the peer's packets on the same link, or than the "
        "sender's own earlier packets. A tag in one direction only is no fault on a connection that works, since NICs "
        "hide tags from a capture."};

constexpr RootCauseKind root_causes::roce_version{
    .id = "roce-version",
    .title = "The hosts use different RoCE versions",
    .explanation = "One host sends RoCEv1 and the other RoCEv2, and the packets get no response."};

constexpr RootCauseKind root_causes::wrong_gid{
    .id = "wrong-gid",
    .title = "A host uses the wrong GID",
    .explanation =
        "RoCEv2 packets from a link-local address get no response, or CM rejects a REQ whose path names a GID that the "
        "receiver does not have. On InfiniBand and RoCEv1, GIDs that start with fe80:: are normal."};

namespace {

/// IP, UDP, BTH, the largest extension headers and the ICRC.
constexpr std::uint32_t max_header_bytes = 96;

/// No router has lowered such a hop limit.
bool is_unrouted(const FrameRoute& route) {
    return route.framing == Framing::roce_v1 || route.hop_limit == 64 || route.hop_limit == 128 ||
           route.hop_limit == 255;
}

/// Whether the frames of `other` come straight from their host to the one that sends on `route`.
bool is_on_same_link(const FrameRoute& route, const FrameRoute& other) {
    return is_unrouted(other) && is_unrouted(route) && other.destination_mac == route.source_mac;
}

std::string vlan_name(std::uint16_t vlan) {
    return vlan != 0 ? fmt::format("with VLAN {}", vlan) : "without a VLAN tag";
}

RootCause two_claims(const OneWay& it, const FrameRoute& route) {
    const auto& [first, second] = std::tie(it.path.claims.at(0), it.path.claims.at(1));
    return {.kind = &root_causes::wrong_mac,
            .culprit = it.receiver.address,
            .frames = {route.at.frame, first.frame, second.frame},
            .message = fmt::format("Both {} and {} claim the address {}, so two ports answer ARP for it.",
                                   to_string(first.mac), to_string(second.mac), it.to),
            .check =
                fmt::format("If {} has several ports in one subnet, set arp_ignore=1 and arp_announce=2 there. "
                            "Otherwise look for a second host with that address. Then flush the neighbour table on {}.",
                            it.to, it.from)};
}

std::optional<RootCause> find_wrong_mac(const OneWay& it, const FrameRoute& route, bool has_arrived) {
    if (!route.destination_mac && !has_arrived && it.path.claims.size() > 1) return two_claims(it, route);
    if (!route.has_macs() || !route.destination_mac) return std::nullopt;
    const Mac& mac = *route.destination_mac;
    const auto cause = [&](Certainty certainty, FrameNumber other_frame, const std::string& why) {
        return RootCause{.kind = &root_causes::wrong_mac,
                         .certainty = certainty,
                         .culprit = it.sender.address,
                         .frames = {route.at.frame, other_frame},
                         .message = fmt::format("{} sends its packets for {} to the MAC {}. {}", it.from, it.to,
                                                to_string(mac), why),
                         .check = fmt::format(
                             "Check the neighbour table ('ip neigh'), the routes and the GID index on {}.", it.from)};
    };
    if (mac == Mac{}) return cause(Certainty::proven, 0, "No host has that MAC: neighbour resolution has failed.");
    if (route.is_self_addressed())
        return cause(
            Certainty::proven, 0,
            "That is its source MAC, so the frames are addressed to the sender: neighbour resolution is wrong.");

    const PathEvidence& path = it.path;
    if (has_arrived && path.first_route) {
        if (path.first_route->destination_mac == mac) return std::nullopt;
        return cause(
            Certainty::likely, path.first_route->at.frame,
            fmt::format("The packets that arrived went to {}.", to_string(path.first_route->destination_mac.value())));
    }
    const auto& peers = path.opposite_route ? path.opposite_route : path.receivers_traffic.route;
    const bool peer_sends_from_it = peers && peers->source_mac == mac;
    const auto other_claim = std::ranges::find_if(path.claims, [&](const MacClaim& claim) { return claim.mac != mac; });
    if (peer_sends_from_it) return std::nullopt;
    if (other_claim != path.claims.end() && path.claims.size() > 1) {
        RootCause flux = two_claims(it, route);
        flux.message =
            fmt::format("{} sends its packets for {} to the MAC {}. {}", it.from, it.to, to_string(mac), flux.message);
        if (peers && peers->source_mac)
            flux.message += fmt::format(" {} sends from {}.", it.to, to_string(*peers->source_mac));
        return flux;
    }
    if (other_claim != path.claims.end())
        return cause(Certainty::likely, other_claim->frame,
                     fmt::format("But {} says that its MAC is {}.", it.to, to_string(other_claim->mac)));
    if (path.claims.empty() && peers && peers->has_macs() && is_on_same_link(route, *peers))
        return cause(
            Certainty::likely, peers->at.frame,
            fmt::format("But {} is on the same link, and sends from {}.", it.to, to_string(peers->source_mac.value())));
    return std::nullopt;
}

std::optional<RootCause> find_wrong_vlan(const OneWay& it, const FrameRoute& route, bool has_arrived) {
    const auto cause = [&](const FrameRoute& other, const std::string& contrast) {
        const bool is_sender_odd = has_arrived || route.vlan > other.vlan;
        return RootCause{.kind = &root_causes::vlan_mismatch,
                         .culprit = is_sender_odd ? it.sender.address : it.receiver.address,
                         .frames = {route.at.frame, other.at.frame},
                         .message = fmt::format("{} sends to {} {}, and these packets do not arrive. {} {}.", it.from,
                                                it.to, vlan_name(route.vlan), contrast, vlan_name(other.vlan)),
                         .check =
                             "On both hosts, use the GID of the same VLAN interface (see 'show_gids' or 'ibv_devinfo "
                             "-v'), and check that the switch ports carry that VLAN."};
    };
    const PathEvidence& path = it.path;
    if (has_arrived && path.first_route) {
        if (path.first_route->vlan == route.vlan) return std::nullopt;
        return cause(*path.first_route, "The packets that arrived were sent");
    }
    // A NIC may hide the tag of one direction, but not of one kind of traffic only.
    if (const auto& own = path.other_traffic.route; own && path.receivers_traffic.answer.frame != 0) {
        if (own->vlan == route.vlan) return std::nullopt;
        RootCause found = cause(*own, "Its other traffic to that host gets answers, and is sent");
        found.culprit = it.sender.address;
        return found;
    }
    const auto& peers = path.opposite_route;
    const bool is_same_link =
        peers && peers->source_mac == route.destination_mac && peers->destination_mac == route.source_mac;
    if (!peers || peers->vlan == route.vlan || !is_same_link) return std::nullopt;
    return cause(*peers, it.to + " sends");
}

std::optional<RootCause> find_other_version(const OneWay& it, const FrameRoute& route) {
    const auto& peers = it.path.opposite_route;
    const bool is_v1 = route.framing == Framing::roce_v1;
    if (!peers || (peers->framing == Framing::roce_v1) == is_v1) return std::nullopt;
    return RootCause{
        .kind = &root_causes::roce_version,
        .culprit = is_v1 ? it.sender.address : it.receiver.address,
        .frames = {route.at.frame, peers->at.frame},
        .message = fmt::format(
            "{} sends RoCEv1 and {} sends RoCEv2. A host drops packets of a version that its GID does not have.",
            is_v1 ? it.from : it.to, is_v1 ? it.to : it.from),
        .check =
            "On both hosts, choose a GID index of the type RoCE v2 (see 'show_gids' or 'ibv_devinfo -v'). With "
            "rdma_cm, check default_roce_mode in configfs."};
}

std::optional<RootCause> find_link_local_source(const OneWay& it, const FrameRoute& route) {
    const auto gid = it.sender.address.gid();
    if (route.framing != Framing::roce_v2_ipv6 || !gid || !gid->is_link_local()) return std::nullopt;
    return RootCause{
        .kind = &root_causes::wrong_gid,
        .culprit = it.sender.address,
        .frames = {route.at.frame},
        .message = fmt::format("The source address {} is link-local, so the sender probably uses the wrong GID index. "
                               "No router forwards such packets.",
                               it.from),
        .check = fmt::format("On {}, choose the GID index of the IP address that reaches the peer.", it.from)};
}

}  // namespace

std::string advise_on_mtu(std::uint32_t payload, std::optional<PathMtu> path_mtu) {
    const std::uint32_t full = bytes_in(path_mtu.value_or(smallest_mtu_holding(payload).value_or(PathMtu::mtu4096)));
    return fmt::format(
        "The path MTU is {}{}. Raise the MTU of every port on the path to {} or more, or lower the path MTU of both "
        "QPs.",
        path_mtu || full == bytes_in(PathMtu::mtu4096) ? "" : "at least ", full, full + max_header_bytes);
}

RootCause root_cause_in(const IcmpReport& report, std::optional<PathMtu> path_mtu) {
    const IcmpError& error = report.error;
    const std::string reporter = to_string(error.reporter);
    const std::string source = to_string(error.source);
    const std::string destination = to_string(error.destination);
    RootCause cause{
        .certainty = Certainty::proven,
        .culprit = Address{error.reporter},
        .frames = {report.first.frame},
        .message = fmt::format("{} answered {} from {} to {} with the ICMP error '{}'.", reporter,
                               counted(report.count, "packet"), source, destination, to_string(error.kind))};
    switch (error.kind) {
        case IcmpError::Kind::ttl_expired:
            cause.kind = &root_causes::ttl_expired;
            cause.culprit = Address{error.source};
            cause.message += " The TTL ran out before the packets reached their destination.";
            cause.check = fmt::format(
                "On {}, raise hop_limit in the QP's address vector (ah_attr.grh.hop_limit), for example to 64. If it "
                "is that high already, look for a routing loop at {}.",
                source, reporter);
            break;
        case IcmpError::Kind::port_unreachable:
            cause.kind = &root_causes::firewall;
            cause.certainty = error.reporter == error.destination ? Certainty::likely : Certainty::proven;
            cause.check = fmt::format("Allow UDP port 4791 in the firewall of {}.", reporter);
            if (error.reporter != error.destination) break;
            cause.message += " Either its firewall rejects RoCE, or it has no RDMA device on that interface.";
            cause.check += " If there is no such rule, check the device with 'rdma link'.";
            break;
        case IcmpError::Kind::prohibited:
            cause.kind = &root_causes::firewall;
            cause.check = fmt::format("Allow UDP port 4791 in the firewall of {}, in both directions.", reporter);
            break;
        case IcmpError::Kind::too_big:
            cause.kind = &root_causes::network_mtu;
            cause.message +=
                fmt::format(" The packet has {} bytes{}.", error.length,
                            error.mtu != 0 ? fmt::format(", and the next hop has an MTU of {}", error.mtu) : "");
            cause.check = advise_on_mtu(error.length - std::min(error.length, max_header_bytes), path_mtu);
            break;
        case IcmpError::Kind::unreachable:
            cause.kind = &root_causes::path_down;
            cause.message += " It has no route to that host, or the host does not answer ARP.";
            cause.check = fmt::format("Check the route from {} to {}, and that host's link.", reporter, destination);
            break;
    }
    return cause;
}

std::optional<RootCause> find_icmp_cause(const OneWay& it, const ConnectionSummary& summary) {
    if (!it.path.icmp) return std::nullopt;
    const IcmpError& error = it.path.icmp->error;
    const bool is_too_small = error.kind == IcmpError::Kind::too_big && summary.path_mtu &&
                              bytes_in(*summary.path_mtu) + max_header_bytes <= error.mtu;
    if (!it.path.is_icmp_about_this_qp && is_too_small) return std::nullopt;
    RootCause cause = root_cause_in(*it.path.icmp, summary.path_mtu);
    if (!it.path.is_icmp_about_this_qp) cause.certainty = Certainty::likely;
    if (const auto& route = it.path.route; route && error.kind == IcmpError::Kind::ttl_expired)
        cause.message += fmt::format(" They pass the capture point with a TTL of {}.", route->hop_limit);
    return cause;
}

std::optional<RootCause> find_addressing_cause(const OneWay& it, bool has_arrived) {
    if (!it.path.route) return std::nullopt;
    const FrameRoute& route = *it.path.route;
    std::optional<RootCause> cause = has_arrived ? std::nullopt : find_other_version(it, route);
    if (!cause) cause = find_wrong_mac(it, route, has_arrived);
    if (!cause) cause = find_wrong_vlan(it, route, has_arrived);
    if (!cause && !has_arrived) cause = find_link_local_source(it, route);
    return cause;
}

}  // namespace rdmascope
