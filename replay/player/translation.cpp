#include "replay/player/translation.hpp"

namespace rdmascope::replay {
namespace {

/// Our communication IDs count the channels, since a trace may use one ID twice.
constexpr std::uint32_t first_id = 0x5C09E000;

CommunicationId our_id(ChannelId channel) {
    return CommunicationId{first_id + raw(channel)};
}

template <typename Value>
std::optional<Value> lookup(const std::map<Qpn, Value>& map, Qpn qpn) {
    const auto found = map.find(qpn);
    return found == map.end() ? std::nullopt : std::optional{found->second};
}

template <typename Header>
MutableBytes bytes_of(MutableBytes header, const Run<Header>& run) {
    return header.subspan(run.offset, run.size());
}

template <typename Header>
void point_at(MutableBytes transport, const OpcodeInfo& opcode, const MemoryRange& region, std::uint64_t offset) {
    if (opcode.has<Header>())
        Editor<Header>{transport, opcode.offset_of<Header>()}
            .set(Header::address, region.address + offset)
            .set(Header::key, region.key);
}

}  // namespace

Translation::Translation(const Plan& plan, const Hosts& hosts)
    : plan_{plan}, hosts_{hosts}, channels_(plan.channels.size()) {
    for (std::uint32_t id = 0; const Channel& channel : plan.channels) {
        if (channel.service != Service::ud) by_our_qp_[channel.our_qp] = ChannelId{id};
        ++id;
    }
}

Command Translation::to_live(Command command) const {
    if (auto* connect = std::get_if<Connect>(&command))
        readdress_private_data(connect->service, connect->options.private_data);
    return command;
}

void Translation::learn(const Command& command, const Done& done) {
    if (const auto* create = std::get_if<CreateQp>(&command)) {
        channels_.at(raw(create->channel)).peer_qp = done.qpn;
        by_peer_qp_[done.qpn] = create->channel;
    } else if (const auto* connect = std::get_if<ConnectQp>(&command)) {
        Live& live = channels_.at(raw(connect->channel));
        live.our_requests.start = done.receive_psn;
        live.peer_requests.start = done.send_psn;
    } else if (const auto* registered = std::get_if<RegisterRegion>(&command)) {
        regions_[registered->region] = done.region;
    }
}

std::optional<ByteVector> Translation::to_live(ChannelId channel, const Transmit& transmit) {
    Live& live = channels_.at(raw(channel));
    const OpcodeInfo& opcode = transmit.body.opcode();
    ByteVector transport = to_vector(transmit.body.bytes());
    if (transmit.to_peer_qp) Editor<Bth>{transport}.set(Bth::dest_qp, live.peer_qp);
    if (transmit.psn) {
        Editor<Bth>{transport}.set(
            Bth::psn, (opcode.is_response() ? live.peer_requests : live.our_requests).start + *transmit.psn);
        if (!opcode.is_response()) live.our_requests.latest = *transmit.psn;
    }
    if (transmit.memory) {
        point_at<Reth>(transport, opcode, regions_.at(transmit.memory->region), transmit.memory->offset);
        point_at<AtomicEth>(transport, opcode, regions_.at(transmit.memory->region), transmit.memory->offset);
    }
    if (transmit.invalidates)
        Editor<Ieth>{transport, opcode.offset_of<Ieth>()}.set(Ieth::key, regions_.at(*transmit.invalidates).key);
    const auto message = transmit.body.cm();
    if (message && !translate_cm(channel, *message, MutableBytes{transport}.subspan(opcode.payload_offset)))
        return std::nullopt;
    return seal(channel, transmit, transport);
}

bool Translation::translate_cm(ChannelId channel, const CmMessage& message, MutableBytes mad) {
    Live& live = channels_.at(raw(channel));
    const Qpn our_qp = plan_.channels.at(raw(channel)).our_qp;
    const MutableBytes body = mad.subspan(MadHeader::size);
    if (message.kind == CmKind::drep && !live.dreq_tid) return false;
    if (message.kind != CmKind::dreq) {
        Editor<MadHeader>{mad}.set(MadHeader::tid,
                                   (message.kind == CmKind::drep ? live.dreq_tid : live.req_tid).value_or(message.tid));
    }
    if (message.local_id != CommunicationId{}) Editor<CmIds>{body}.set(CmIds::local, our_id(channel));
    if (message.kind != CmKind::req && message.remote_id != CommunicationId{})
        Editor<CmIds>{body}.set(CmIds::remote, live.peer_id);

    if (const auto req = message.as<CmReq>()) {
        live.peer_requests.start = (*req)[CmReq::starting_psn];
        Editor<CmReq>{body}.set(CmReq::qpn, our_qp);
        for (const auto& path : {CmReq::primary_path, CmReq::alternate_path}) {
            readdress(bytes_of(bytes_of(body, path), CmPath::local_gid));
            readdress(bytes_of(bytes_of(body, path), CmPath::remote_gid));
        }
        readdress_private_data((*req)[CmReq::service_id], bytes_of(body, CmReq::private_data));
    } else if (const auto start = message.get(CmRep::starting_psn)) {
        live.peer_requests.start = *start;
        Editor<CmRep>{body}.set(CmRep::qpn, our_qp);
    } else if (message.kind == CmKind::dreq) {
        Editor<CmDreq>{body}.set(CmDreq::remote_qpn, live.peer_qp);
    }
    return true;
}

void Translation::readdress(MutableBytes gid_field) const {
    const Gid planned = Gid::from(gid_field);
    if (planned == plan_.our_address) std::ranges::copy(hosts_.ours.address.bytes, gid_field.begin());
    if (planned == plan_.peer_address) std::ranges::copy(hosts_.peer.address.bytes, gid_field.begin());
}

/// rdma_cm repeats both addresses there, and its listener goes by them.
void Translation::readdress_private_data(ServiceId service, MutableBytes private_data) const {
    const auto header = View<RdmaCmHeader>::at(private_data);
    if (!is_rdma_cm(service) || !header) return;
    const bool was_ipv4 = (*header)[RdmaCmHeader::ip_version] == 4;
    for (const auto& slot : {RdmaCmHeader::source, RdmaCmHeader::destination}) {
        const Gid planned = Gid::from(was_ipv4 ? (*header)[slot].last(4) : (*header)[slot]);
        Gid live = planned;
        readdress(live.bytes);
        if (live == planned) continue;
        Editor<RdmaCmHeader>{private_data}.set(RdmaCmHeader::ip_version, live.is_ipv4() ? 4 : 6).set(slot, {});
        const Bytes address = live.is_ipv4() ? live.ipv4() : Bytes{live.bytes};
        std::ranges::copy(address, bytes_of(private_data, slot).last(address.size()).begin());
    }
}

ByteVector Translation::seal(ChannelId channel, const Transmit& transmit, Bytes transport) {
    const Envelope envelope{.framing = roce_v2_for(hosts_.ours.address),
                            .source_mac = hosts_.ours.mac,
                            .destination_mac = hosts_.peer.mac,
                            .source = hosts_.ours.address,
                            .destination = hosts_.peer.address,
                            .traffic_class = transmit.traffic_class,
                            .ip_identification = next_ip_identification_++,
                            .source_port = transmit.body.cm()
                                               ? linux_source_port(general_services_qp, general_services_qp)
                                               : linux_source_port(plan_.channels.at(raw(channel)).our_qp,
                                                                   channels_.at(raw(channel)).peer_qp)};
    ByteVector frame = build_frame(envelope, transport, transmit.faults);
    if (!transmit.faults.any()) return frame;
    // This framing may lack the header that was at fault. A wrong ICRC has the same effect.
    const auto built = decode(LinkType::ethernet, frame);
    return built && !built->faults.any() ? build_frame(envelope, transport, {.icrc = 1}) : frame;
}

std::optional<Arrival> Translation::from_live(const Packet& packet) {
    Body body{to_vector(packet.transport())};
    const auto message = body.cm();
    const bool is_datagram = packet.opcode.service == Service::ud;
    std::optional<ChannelId> channel =
        is_datagram ? lookup(by_peer_qp_, body.headers().source_qp) : lookup(by_our_qp_, packet.dest_qp);
    if (message) channel = learn_cm(*message);
    if (!channel) return std::nullopt;

    Live& live = channels_.at(raw(*channel));
    RelativePsn psn = 0;
    if (packet.opcode.is_response()) {
        psn = live.our_requests.unwrap(packet.psn);
    } else if (!is_datagram) {
        psn = live.peer_requests.latest = live.peer_requests.unwrap(packet.psn);
    } else if (!message) {
        psn = live.datagrams++;
    }
    return Arrival{*channel, std::move(body), psn};
}

std::optional<ChannelId> Translation::learn_cm(const CmMessage& message) {
    const auto qpn = message.get(CmReq::qpn);
    const auto channel = qpn ? lookup(by_peer_qp_, *qpn) : ChannelId{raw(message.remote_id) - first_id};
    if (!channel || raw(*channel) >= channels_.size()) return std::nullopt;

    Live& live = channels_[raw(*channel)];
    const auto start = qpn ? message.get(CmReq::starting_psn) : message.get(CmRep::starting_psn);
    if (start) {
        live.our_requests.start = *start;
        live.peer_id = message.local_id;
    }
    if (message.kind == CmKind::req) live.req_tid = message.tid;
    if (message.kind == CmKind::dreq) live.dreq_tid = message.tid;
    return channel;
}

}  // namespace rdmascope::replay
