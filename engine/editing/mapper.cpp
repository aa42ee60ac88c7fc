#include "engine/editing/mapper.hpp"

#include "engine/editing/seal.hpp"
#include "engine/wire/pause.hpp"

namespace rdmascope {
namespace {

/// From the ranges for benchmarks and for documentation. A link-local one stays so.
Gid stand_in_for(const Gid& gid, std::uint32_t number) {
    Gid made_up = gid.is_link_local() ? Gid{{0xFE, 0x80}} : Gid{{0x20, 0x01, 0x0D, 0xB8}};
    if (gid.is_ipv4()) made_up = Gid::from(std::array<Byte, 4>{198, 18});
    const MutableBytes tail = MutableBytes{made_up.bytes}.last(4);
    store_be(tail, load_be(tail) + number);
    return made_up;
}

bool applies_to(const NumberMapping& mapping, const Address& host) {
    return !mapping.host || *mapping.host == host;
}

}  // namespace

std::optional<Frame> Mapper::apply(Frame frame) {
    auto packet = mappings_.is_empty() ? std::nullopt : decode(frame);
    if (packet && mappings_.anonymises) {
        frame = without_outer_headers(frame, *packet);
        packet = decode(frame);
    }
    if (!packet) return mappings_.anonymises ? anonymise_other(frame) : frame;

    bytes_ = to_vector(frame.bytes);
    map_envelope(*packet);
    if (packet->has_bth) map_transport(*packet);
    if (mappings_.blanks_payloads) blank_payload(*packet);
    reseal(bytes_, *packet, mappings_.repairs_checksums);
    frame.bytes = bytes_;
    return frame;
}

/// Only a pause is known to hold no address but its sender's.
std::optional<Frame> Mapper::anonymise_other(Frame frame) {
    const auto control = decode_pause(frame) ? unwrap_mac_control(frame.link, frame.bytes) : std::nullopt;
    if (!control || control->ethernet.empty()) return std::nullopt;
    bytes_ = to_vector(clip(frame.bytes, static_cast<std::size_t>(control->ethernet.data() - frame.bytes.data())));
    hide_identifier(0, Ethernet::source);
    hide_identifier(0, Ethernet::destination);
    return Frame{.number = frame.number, .time = frame.time, .bytes = bytes_};
}

/// Tunnels and cooked headers have addresses of their own.
Frame Mapper::without_outer_headers(Frame frame, const Packet& packet) {
    if (packet.ethernet_at == 0U || packet.is_infiniband()) return frame;
    stripped_.clear();
    if (!packet.ethernet_at) {
        const Envelope hosts{
            .framing = packet.framing, .source_mac = {2, 0, 0, 0, 0, 1}, .destination_mac = {2, 0, 0, 0, 0, 2}};
        stripped_ = to_vector(clip(build_frame(hosts, {}), 0, Ethernet::size));
    }
    append(stripped_, clip(packet.frame, packet.ethernet_at.value_or(packet.network_at)));
    frame.link = LinkType::ethernet;
    frame.bytes = stripped_;
    return frame;
}

void Mapper::map_envelope(const Packet& packet) {
    if (packet.ethernet_at) {
        hide_identifier(*packet.ethernet_at, Ethernet::source);
        hide_identifier(*packet.ethernet_at, Ethernet::destination);
    }
    if (packet.is_infiniband()) {
        map_lid(packet.lrh_at(), Lrh::source);
        map_lid(packet.lrh_at(), Lrh::destination);
    }
    if (packet.framing == Framing::ib_local) return;
    const bool is_ipv4 = packet.framing == Framing::roce_v2_ipv4;
    map_gid(packet.network_at, is_ipv4 ? FieldInfo{Ipv4::source} : FieldInfo{Grh::source});
    map_gid(packet.network_at, is_ipv4 ? FieldInfo{Ipv4::destination} : FieldInfo{Grh::destination});
}

void Mapper::map_transport(const Packet& packet) {
    const OpcodeInfo& opcode = packet.opcode;
    map_qpn(packet.bth_at, Bth::dest_qp, packet.destination);
    if (packet.header<Deth>()) map_qpn(packet.bth_at + opcode.offset_of<Deth>(), Deth::source_qp, packet.source);
    if (opcode.is_connected())
        map_psn(packet.bth_at, Bth::psn, opcode.is_response() ? packet.destination : packet.source);
    if (const auto message = packet.is_mad() ? CmMessage::in(packet.payload()) : std::nullopt) map_cm(packet, *message);
}

/// A starting PSN is the first that its sender expects, so it is of the other end's requests.
void Mapper::map_cm(const Packet& packet, const CmMessage& message) {
    const std::size_t body = packet.payload_at() + MadHeader::size;
    const auto map_path = [&]<typename Path>(Path, std::size_t at) {
        for (const FieldInfo& lid : {Path::local_lid, Path::remote_lid}) map_lid(at, lid);
        for (const FieldInfo& gid : {Path::local_gid, Path::remote_gid}) map_gid(at, gid);
    };
    const auto map_offer = [&]<typename Body>(Body) {
        map_qpn(body, Body::qpn, packet.source);
        map_psn(body, Body::starting_psn, packet.destination);
        hide_identifier(body, Body::ca_guid);
    };
    switch (message.kind) {
        case CmKind::req:
            map_offer(CmReq{});
            for (const auto& path : {CmReq::primary_path, CmReq::alternate_path})
                map_path(CmPath{}, body + path.offset);
            break;
        case CmKind::rep: map_offer(CmRep{}); break;
        case CmKind::sidr_rep: map_qpn(body, CmSidrRep::qpn, packet.source); break;
        case CmKind::dreq: map_qpn(body, CmDreq::remote_qpn, packet.destination); break;
        case CmKind::lap:
            map_qpn(body, CmLap::remote_qpn, packet.destination);
            map_path(CmLap{}, body);
            break;
        default: break;
    }
    // What these add may be a GID or a GUID.
    const auto reason = message.get(CmRej::reason);
    if (reason == RejectReason::invalid_gid || reason == RejectReason::invalid_alternate_gid) {
        map_gid(body, Run<CmRej>{"GID", CmRej::information.offset, Gid{}.bytes.size()});
    } else if (mappings_.anonymises && (reason || message.kind == CmKind::apr)) {
        std::ranges::fill(run_at(body, reason ? FieldInfo{CmRej::information} : FieldInfo{CmApr::information}), 0);
    }

    const CmService service = service_asked_in(message).value_or(CmService{});
    for (const auto& [slot, address] :
         {std::pair{RdmaCmHeader::source, service.source}, {RdmaCmHeader::destination, service.destination}}) {
        if (!address) continue;
        const std::size_t size = address->is_ipv4() ? address->ipv4().size() : slot.size();
        map_gid(body + private_data_offset(message.kind),
                Run<RdmaCmHeader>{slot.name, slot.offset + slot.size() - size, size});
    }
}

/// What CM and RMPP need stays.
void Mapper::blank_payload(const Packet& packet) {
    std::size_t kept = 0;
    const Bytes payload = packet.payload();
    if (const auto message = packet.is_mad() ? CmMessage::in(payload) : std::nullopt) {
        const auto service = service_asked_in(*message);
        kept = MadHeader::size + private_data_offset(message->kind) +
               (service && is_rdma_cm(service->id) ? RdmaCmHeader::size : 0);
    } else if (packet.is_mad() && payload.size() >= MadHeader::size) {
        const MadClass kind = header_of(payload)[MadHeader::management_class];
        kept = may_use_rmpp(kind) ? Rmpp::size : MadHeader::size;
        if (has_oui(kind)) kept = VendorMad::data.offset;
    }
    if (kept < payload.size())
        std::ranges::fill(MutableBytes{bytes_}.subspan(packet.payload_at() + kept, payload.size() - kept), 0);
}

MutableBytes Mapper::run_at(std::size_t header_at, const FieldInfo& field) {
    const ByteRange place = field.within(header_at);
    if (place.offset + place.size <= bytes_.size()) return MutableBytes{bytes_}.subspan(place.offset, place.size);
    // Of a field that the capture cut, the start would give the rest away.
    if (mappings_.anonymises && place.offset < bytes_.size())
        std::ranges::fill(MutableBytes{bytes_}.subspan(place.offset), 0);
    return {};
}

Address Mapper::mapped(const Address& address) {
    if (const auto known = seen_.find(address); known != seen_.end()) return known->second;
    const auto told = mappings_.addresses.find(address);
    if (told != mappings_.addresses.end()) return seen_[address] = told->second;
    const Gid gid = address.gid().value_or(Gid{});
    if (!mappings_.anonymises || gid.is_zero() || gid.is_multicast()) return address;
    return seen_[address] = Address{stand_in_for(gid, ++made_up_addresses_)};
}

void Mapper::map_gid(std::size_t header_at, const FieldInfo& field) {
    const MutableBytes run = run_at(header_at, field);
    if (run.empty()) return;
    const Gid gid = mapped(Address{Gid::from(run)}).gid().value_or(Gid{});
    std::ranges::copy(Bytes{gid.bytes}.last(run.size()), run.begin());
}

void Mapper::map_lid(std::size_t header_at, const FieldInfo& field) {
    const MutableBytes run = run_at(header_at, field);
    if (!run.empty()) store_be(run, raw(mapped(Address{static_cast<Lid>(load_be(run))}).lid().value_or(Lid{})));
}

void Mapper::map_qpn(std::size_t header_at, const FieldInfo& field, const Address& owner) {
    const MutableBytes run = run_at(header_at, field);
    const auto found = std::ranges::find_if(
        mappings_.qpns, [&](const NumberMapping& it) { return it.from == load_be(run) && applies_to(it, owner); });
    if (found != mappings_.qpns.end()) store_be(run, found->to);
}

void Mapper::map_psn(std::size_t header_at, const FieldInfo& field, const Address& requester) {
    const MutableBytes run = run_at(header_at, field);
    const auto found =
        std::ranges::find_if(mappings_.psns, [&](const NumberMapping& it) { return applies_to(it, requester); });
    if (found != mappings_.psns.end()) store_be(run, (Psn{load_be(run)} + (Psn{found->to} - Psn{found->from})).value());
}

/// Group addresses and zero tell nothing.
void Mapper::hide_identifier(std::size_t header_at, const FieldInfo& field) {
    constexpr Byte locally_administered = 2;
    const MutableBytes run = mappings_.anonymises ? run_at(header_at, field) : MutableBytes{};
    if (load_be(run) == 0 || (run.size() == Mac{}.size() && (run.front() & 1) != 0)) return;
    store_be(run, identifiers_.try_emplace(load_be(run), identifiers_.size() + 1).first->second);
    run.front() = locally_administered;
}

std::vector<Address> Mapper::unseen_addresses() const {
    std::vector<Address> unseen;
    for (const auto& [from, to] : mappings_.addresses) {
        if (!seen_.contains(from)) unseen.push_back(from);
    }
    return unseen;
}

}  // namespace rdmascope
