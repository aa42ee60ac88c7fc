// What CM messages say about a connection: its IDs, QPNs, first PSNs and addresses.

#include "replay/player/matching/translation.hpp"

namespace rdmascope::replay {
namespace {

/// Our communication IDs count the channels, since a trace may use one ID twice.
constexpr std::uint32_t first_id = 0x5C09E000;

}  // namespace

bool Translation::translate_cm(ChannelId channel, const CmMessage& message, MutableBytes mad) {
    Live& live = channels_.at(raw(channel));
    const Qpn our_qp = plan_.channels.at(raw(channel)).our_qp;
    const MutableBytes body = mad.subspan(MadHeader::size);
    if (message.kind == CmKind::drep && !live.dreq_tid) return false;
    if (message.kind != CmKind::dreq) {
        Editor<MadHeader>{mad}.set(MadHeader::tid,
                                   (message.kind == CmKind::drep ? live.dreq_tid : live.req_tid).value_or(message.tid));
    }
    // A SIDR_REP has only the request's ID.
    const CommunicationId local =
        message.kind == CmKind::sidr_rep ? live.peer_id : CommunicationId{first_id + salt_ + raw(channel)};
    if (message.local_id != CommunicationId{}) Editor<CmIds>{body}.set(CmIds::local, local);
    if (message.remote_id != CommunicationId{}) Editor<CmIds>{body}.set(CmIds::remote, live.peer_id);

    // Our QPNs stay, since payloads may repeat them. It is the pair of QPN and GUID that must be new, and two
    // clients must not share one.
    const std::uint64_t guid_change = salt_ | std::uint64_t{raw(plan_.channels.at(raw(channel)).client)} << 32;
    if (const auto req = message.as<CmReq>()) {
        live.peer_requests.start = (*req)[CmReq::starting_psn];
        Editor<CmReq>{body}
            .set(CmReq::qpn, our_qp)
            .set(CmReq::ca_guid, (*req)[CmReq::ca_guid] ^ guid_change)
            .set(CmReq::pkey, live.translate((*req)[CmReq::pkey]));
        if (live.cm_port)
            Editor<CmReq>{body}.set(CmReq::service_id,
                                    service_at(port_space_of((*req)[CmReq::service_id]), *live.cm_port));
    } else if (const auto rep = message.as<CmRep>()) {
        live.peer_requests.start = (*rep)[CmRep::starting_psn];
        set_replying_qp(Editor<CmRep>{body}, plan_.channels.at(raw(channel)).service, our_qp);
        Editor<CmRep>{body}.set(CmRep::ca_guid, (*rep)[CmRep::ca_guid] ^ guid_change);
    } else if (const auto pkey = message.get(CmSidrReq::pkey)) {
        Editor<CmSidrReq>{body}.set(CmSidrReq::pkey, live.translate(*pkey));
    } else if (message.kind == CmKind::dreq) {
        Editor<CmDreq>{body}.set(CmDreq::remote_qpn, live.peer_qp);
    }
    return true;
}

Gid Translation::readdress(const Gid& planned) const {
    const auto live = live_addresses_.find(planned);
    return live != live_addresses_.end() ? live->second : planned;
}

void Translation::readdress_cm(const CmMessage& message, MutableBytes mad) const {
    if (const auto header = rdma_cm_header_in(mad)) readdress_header(*header);
    const auto req = message.as<CmReq>();
    for (const auto& slot : {CmReq::primary_path, CmReq::alternate_path}) {
        if (!req) break;
        for (const auto& gid : {CmPath::local_gid, CmPath::remote_gid})
            edit_path(mad, slot).set(gid, readdress(Gid::from(path_of(*req, slot)[gid])).bytes);
    }
}

/// rdma_cm repeats both addresses in the private data, and its listener goes by them.
void Translation::readdress_header(MutableBytes rdma_cm_header) const {
    const auto header = View<RdmaCmHeader>::at(rdma_cm_header);
    if (!header) return;
    const std::array slots{std::pair{RdmaCmHeader::source, rdma_cm_address(*header, RdmaCmHeader::source)},
                           std::pair{RdmaCmHeader::destination, rdma_cm_address(*header, RdmaCmHeader::destination)}};
    for (const auto& [slot, planned] : slots) {
        if (readdress(planned) != planned) set_rdma_cm_address(rdma_cm_header, slot, readdress(planned));
    }
}

ByteVector Translation::drep_for(const Body& dreq, ClientId client) {
    const CmMessage message = dreq.cm().value();
    Headers headers = dreq.headers();
    headers.psn = Psn{};
    const Envelope envelope =
        envelope_for({.party = {client}}, linux_source_port(general_services_qp, general_services_qp));
    ++next_ip_identification_;
    return build_frame(
        envelope, build_transport(headers, build_cm(CmKind::drep, message.tid, message.remote_id, message.local_id)));
}

/// A target's QP is known beforehand. An application's requests are taken in the order of the trace's.
std::optional<ChannelId> Translation::channel_of_request(const CmMessage& message, ClientId client) const {
    if (const auto known = by_peer_id_.find(message.local_id); known != by_peer_id_.end()) return known->second;
    if (const auto qpn = message.get(CmReq::qpn); qpn && plan_.peer != PeerKind::application) {
        const auto known = by_peer_qp_.find(*qpn);
        return known != by_peer_qp_.end() ? std::optional{known->second} : std::nullopt;
    }
    const auto is_free = [&](const Channel& planned, const Live& live) {
        return planned.calls && !live.req_tid && (planned.service == Service::ud) == message.is_sidr();
    };
    const ServiceId service = service_asked_in(message).value().id;
    const auto same_service = find_channel(client, [&](const Channel& planned, const Live& live) {
        return is_free(planned, live) && planned.calls == service;
    });
    return same_service ? same_service : find_channel(client, is_free);
}

std::optional<ChannelId> Translation::learn_cm(const CmMessage& message, ClientId client) {
    const bool is_request = message.kind == CmKind::req || message.kind == CmKind::sidr_req;
    const CommunicationId ours = message.is_sidr() ? message.local_id : message.remote_id;
    std::optional channel = is_request ? channel_of_request(message, client) : ChannelId{raw(ours) - first_id - salt_};
    // One that gives up before our REP cannot know our ID.
    if (message.kind == CmKind::rej && by_peer_id_.contains(message.local_id))
        channel = by_peer_id_.at(message.local_id);
    if (!channel || raw(*channel) >= channels_.size()) return std::nullopt;

    Live& live = channels_[raw(*channel)];
    if (is_request) {
        live.req_tid = message.tid;
        live.peer_id = message.local_id;
        by_peer_id_[message.local_id] = *channel;
    }
    if (const auto req = message.as<CmReq>()) {
        live.our_requests.start = (*req)[CmReq::starting_psn];
        bind(*channel, (*req)[CmReq::qpn]);
    } else if (const auto rep = message.as<CmRep>()) {
        live.our_requests.start = (*rep)[CmRep::starting_psn];
        live.peer_id = message.local_id;
        bind(*channel, replying_qp(*rep, plan_.channels.at(raw(*channel)).service));
    } else if (message.get(CmSidrRep::status) == raw(SidrStatus::success)) {
        bind(*channel, message.get(CmSidrRep::qpn).value());
    } else if (message.kind == CmKind::dreq) {
        live.dreq_tid = message.tid;
    }
    return channel;
}

}  // namespace rdmascope::replay
