#include "replay/planner/addressing.hpp"

#include <fmt/format.h>

#include "engine/base/errors.hpp"

namespace rdmascope::replay {
namespace {

bool is_loopback(const Gid& gid) {
    return gid.is_ipv4() ? gid.ipv4()[0] == 127 : gid == Gid{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
}

/// The rdma_cm header of such a host has the IP addresses of another interface, such as IPoIB.
bool has_no_ip_address(const Address& host) {
    const auto gid = host.gid();
    return !gid || gid->is_link_local();
}

}  // namespace

std::string_view other_hosts_hint(const Trace& trace) {
    return trace.other_packets > 0 ? " (--as and --with choose other hosts)" : "";
}

void choose_addresses(Plan& plan, const Trace& trace) {
    if (trace.ours == trace.peer)
        throw InputError{fmt::format("both ends are {}, so the capture does not show which end sent a packet{}",
                                     to_string(trace.ours), other_hosts_hint(trace))};
    const Gid our_gid = trace.ours.gid().value_or(Gid{});
    const Gid peer_gid = trace.peer.gid().value_or(Gid{});
    const auto is_usable = [&](const Gid& gid) {
        // A kernel can use such an address only together with the name of an interface.
        const bool is_scoped = plan.peer != PeerKind::builtin && (gid.is_link_local() || is_loopback(gid));
        return !gid.is_zero() && !gid.is_multicast() && !is_scoped;
    };
    const bool can_stay = is_usable(our_gid) && is_usable(peer_gid) && our_gid.is_ipv4() == peer_gid.is_ipv4();
    plan.our_address = can_stay ? our_gid : Gid::from(std::array<Byte, 4>{192, 0, 2, 2});
    plan.peer_address = can_stay ? peer_gid : Gid::from(std::array<Byte, 4>{192, 0, 2, 1});
}

Body with_planned_addresses(const Body& body, const Trace& trace, const Plan& plan) {
    const auto message = body.cm();
    if (!message) return body;
    const auto service = service_asked_in(*message);
    if (!service) return body;
    ByteVector bytes = to_vector(body.bytes());
    const MutableBytes mad = MutableBytes{bytes}.subspan(body.opcode().payload_offset);

    if (const auto header = rdma_cm_header_in(mad)) {
        const auto rename = [&](const auto& slot, const auto& named, const Address& recorded, const Gid& planned) {
            if (named && (has_no_ip_address(recorded) || recorded == Address{*named}))
                set_rdma_cm_address(*header, slot, planned);
        };
        rename(RdmaCmHeader::source, service->source, trace.ours, plan.our_address);
        rename(RdmaCmHeader::destination, service->destination, trace.peer, plan.peer_address);
    }
    const auto req = message->as<CmReq>();
    for (const auto& slot : {CmReq::primary_path, CmReq::alternate_path}) {
        if (!req) break;
        const View<CmPath> path = path_of(*req, slot);
        auto edited = edit_path(mad, slot);
        const auto rename = [&](const auto& gid, const auto& lid, const Address& recorded, const Gid& planned) {
            if (recorded == Address{Gid::from(path[gid])} || recorded == Address{path[lid]})
                edited.set(gid, planned.bytes);
        };
        rename(CmPath::local_gid, CmPath::local_lid, trace.ours, plan.our_address);
        rename(CmPath::remote_gid, CmPath::remote_lid, trace.peer, plan.peer_address);
    }
    return Body{std::move(bytes)};
}

}  // namespace rdmascope::replay
