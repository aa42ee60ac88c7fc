#include "engine/wire/editing/mapper.hpp"

#include "engine/wire/editing/allow_list.hpp"
#include "engine/wire/editing/link_header.hpp"
#include "engine/wire/editing/router.hpp"
#include "engine/wire/editing/samples.hpp"
#include "engine/wire/editing/seal.hpp"
#include "engine/wire/icmp.hpp"

namespace rdmascope {
namespace {

std::set<Address> new_addresses_of(const Mappings& mappings) {
    std::set<Address> addresses;
    for (const auto& [from, to] : mappings.addresses) addresses.insert(to);
    return addresses;
}

bool applies_to(const NumberMapping& mapping, const Address& host) {
    return !mapping.host || *mapping.host == host;
}

/// The quote in an ICMP error is a packet that has been cut. `bytes` end where the error ends.
Frame as_cut_frame(Bytes bytes, std::size_t quote_at, const IcmpError& error) {
    const std::size_t end = quote_at + error.length;
    return {.link = LinkType::ip, .bytes = bytes, .cut_off = end - std::min(end, bytes.size())};
}

}  // namespace

Mapper::Mapper(Mappings mappings) : mappings_{std::move(mappings)}, stand_ins_{new_addresses_of(mappings_)} {}

std::optional<Frame> Mapper::apply(Frame frame) {
    if (mappings_.anonymises) return anonymise(frame);
    if (mappings_.is_empty()) return frame;
    bytes_ = to_vector(frame.bytes);
    if (const auto packet = decode(frame)) {
        edit(frame, 0, *packet);
    } else {
        for (const SflowSample& sample : rdma_samples_in(frame))
            edit(sample.frame, sample.start, decode(sample.frame, sample.start).value());
        edit_icmp_error(frame);
    }
    frame.bytes = bytes_;
    return frame;
}

void Mapper::edit(const Frame& frame, std::size_t start, const Packet& packet) {
    if (mappings_.blanks_payloads) return blank_and_map(frame, start, packet);
    map_fields(packet);
    reseal(bytes_, packet, mappings_.repairs_checksums);
}

void Mapper::edit_icmp_error(const Frame& frame) {
    const Innermost icmp = find_innermost(frame.link, frame.bytes);
    const auto error = read_icmp_error(icmp);
    if (!error) return;
    const std::size_t quote_at = icmp.rest_at + IcmpErrorHeader::size;
    const Frame quote = as_cut_frame(frame.bytes.first(icmp.rest_at + icmp.rest.size()), quote_at, *error);
    const auto packet = decode(quote, quote_at);
    if (!packet) return;
    edit(quote, quote_at, *packet);
    source_ = frame.bytes;
    map_ip_addresses(icmp.ip.value());
    if (!std::ranges::equal(bytes_, frame.bytes))
        seal_icmp_error(MutableBytes{bytes_}.first(quote.bytes.size()), icmp.ip.value(), icmp.rest_at);
}

std::optional<Frame> Mapper::anonymise(const Frame& frame) {
    if (const auto anonymous = anonymise_packet(frame, 0)) return anonymous;
    if (const auto anonymous = anonymise_icmp_error(frame)) return anonymous;
    const auto pause = decode_pause(frame);
    if (!pause) return anonymise_samples(frame);
    source_ = bytes_ = plain_pause_frame(*pause);
    map_identifier(0, Ethernet::source, &StandIns::for_mac);
    return Frame{.number = frame.number, .time = frame.time, .bytes = bytes_};
}

std::optional<Frame> Mapper::anonymise_packet(Frame frame, std::size_t start) {
    const auto wrapped = decode(frame, start);
    if (!wrapped) return std::nullopt;
    const ByteVector plain = with_plain_link_header(*wrapped);
    frame.link = link_type_of(wrapped->framing);
    frame.bytes = plain;
    const auto packet = decode(frame);
    if (!packet) return std::nullopt;
    bytes_ = plain;
    blank_and_map(frame, 0, *packet);
    frame.bytes = bytes_;
    // Two tenants may differ in nothing but their tunnel.
    if (const std::uint32_t id = wrapped->segment.tunnel_id; id != 0)
        frame.bytes = bytes_ = in_plain_tunnel(frame, stand_ins_.for_tunnel_id(id));
    return frame;
}

/// They stay samples, since the gaps between plain packets would be losses.
std::optional<Frame> Mapper::anonymise_samples(const Frame& frame) {
    SflowBuilder datagram;
    for (const SflowSample& sample : rdma_samples_in(frame)) {
        if (const auto anonymous = anonymise_packet(sample.frame, sample.start)) datagram.add(*anonymous, sample.rate);
    }
    if (datagram.is_empty()) return std::nullopt;
    bytes_ = datagram.frame();
    return Frame{.number = frame.number, .time = frame.time, .bytes = bytes_};
}

std::optional<Frame> Mapper::anonymise_icmp_error(const Frame& frame) {
    const Innermost icmp = find_innermost(frame.link, frame.bytes);
    const auto error = read_icmp_error(icmp);
    if (!error || error->reporter.is_ipv4() != error->source.is_ipv4()) return std::nullopt;
    const Frame quote = as_cut_frame(clip(icmp.rest, IcmpErrorHeader::size, error->length), 0, *error);
    const auto packet = decode(quote);
    if (!packet) return std::nullopt;
    bytes_ = to_vector(quote.bytes);
    blank_and_map(quote, 0, *packet);
    const ByteVector anonymous_quote = std::move(bytes_);

    source_ = bytes_ = plain_link_header(icmp.found, error->source.is_ipv4() ? EtherType::ipv4 : EtherType::ipv6);
    map_identifier(0, Ethernet::source, &StandIns::for_mac);
    map_identifier(0, Ethernet::destination, &StandIns::for_mac);
    const auto header = View<IcmpErrorHeader>::at(icmp.rest).value();
    const IcmpErrorFields fields{mapped(Address{error->reporter}).gid().value(),
                                 mapped(Address{error->source}).gid().value(), header[IcmpErrorHeader::type],
                                 header[IcmpErrorHeader::code], error->mtu};
    append_icmp_error(bytes_, fields, anonymous_quote);
    Frame anonymous{.number = frame.number, .time = frame.time, .bytes = bytes_};
    if (const std::uint32_t id = icmp.found.segment.tunnel_id; id != 0)
        anonymous.bytes = bytes_ = in_plain_tunnel(anonymous, stand_ins_.for_tunnel_id(id));
    return anonymous;
}

/// A flipped bit may have made an address of a stranger, or a header of a payload. So a packet that has one is edited
/// as it was sent, and the same bit is flipped again.
void Mapper::blank_and_map(Frame frame, std::size_t start, const Packet& seen) {
    const IcrcDiagnosis damage = seen.icrc == IcrcStatus::bad ? diagnose_icrc(seen) : IcrcDiagnosis{};
    ByteVector repaired;
    std::optional<Packet> sent;
    if (damage.cause == IcrcCause::flipped_bit) {
        repaired = to_vector(frame.bytes);
        repaired[damage.place.offset] ^= damage.bit;
        frame.bytes = repaired;
        sent = decode(frame, start);
    }
    const bool is_repaired = sent && sent->icrc == IcrcStatus::good;
    const Packet& packet = is_repaired ? *sent : seen;
    if (is_repaired) bytes_[damage.place.offset] ^= damage.bit;
    copy_what_stays(packet);
    map_fields(packet);
    sealer_.seal(bytes_, packet, mappings_.repairs_checksums);
    if (is_repaired && !mappings_.repairs_checksums) bytes_[damage.place.offset] ^= damage.bit;
}

void Mapper::copy_what_stays(const Packet& packet) {
    const auto clear_from = [&](std::size_t at) {
        const std::size_t end = packet.frame.size();
        std::ranges::fill(MutableBytes{bytes_}.first(end).subspan(std::min(at, end)), 0);
    };
    if (mappings_.anonymises) {
        clear_from(packet.is_infiniband() ? packet.lrh_at() : packet.network_at);
        copy_harmless_headers(packet, bytes_);
        if (mappings_.keeps_payloads) copy_application_data(packet, bytes_);
    } else {
        clear_from(std::min(packet.payload_at(), packet.icrc_at()));
    }
    copy_harmless_mad_fields(packet, bytes_);
}

void Mapper::map_fields(const Packet& packet) {
    source_ = packet.frame;
    map_envelope(packet);
    source_ = clip(packet.frame, 0, packet.icrc_at());
    if (packet.has_bth) map_transport(packet);
}

void Mapper::map_envelope(const Packet& packet) {
    if (packet.ethernet_at) {
        map_identifier(*packet.ethernet_at, Ethernet::source, &StandIns::for_mac);
        map_identifier(*packet.ethernet_at, Ethernet::destination, &StandIns::for_mac);
    }
    if (packet.is_infiniband()) {
        map_lid(packet.lrh_at(), Lrh::source);
        map_lid(packet.lrh_at(), Lrh::destination);
    }
    if (packet.framing != Framing::ib_local) map_ip_addresses(packet);
}

void Mapper::map_ip_addresses(const Layout& ip) {
    const bool is_ipv4 = ip.framing == Framing::roce_v2_ipv4;
    map_gid(ip.network_at, is_ipv4 ? FieldInfo{Ipv4::source} : FieldInfo{Grh::source});
    map_gid(ip.network_at, is_ipv4 ? FieldInfo{Ipv4::destination} : FieldInfo{Grh::destination});
}

void Mapper::map_transport(const Packet& packet) {
    const OpcodeInfo& opcode = packet.opcode;
    map_qpn(packet.bth_at, Bth::dest_qp, packet.destination);
    if (!opcode.is_opaque() && packet.header<Deth>())
        map_qpn(packet.bth_at + opcode.offset_of<Deth>(), Deth::source_qp, packet.source);
    if (opcode.is_connected())
        map_psn(packet.bth_at, Bth::psn, opcode.is_response() ? packet.destination : packet.source);
    if (const auto message = packet.is_mad() ? CmMessage::in(packet.payload()) : std::nullopt) map_cm(packet, *message);
}

/// A starting PSN is the first that its sender expects, so it is of the other end's requests.
void Mapper::map_cm(const Packet& packet, const CmMessage& message) {
    const std::size_t body = packet.payload_at() + MadHeader::size;
    source_ = source_.first(body + message.body.size());
    const auto map_path = [&]<typename Path>(Path, std::size_t at) {
        for (const FieldInfo& lid : {Path::local_lid, Path::remote_lid}) map_lid(at, lid);
        for (const FieldInfo& gid : {Path::local_gid, Path::remote_gid}) map_gid(at, gid);
    };
    const auto map_offer = [&]<typename Body>(Body) {
        map_qpn(body, Body::qpn, packet.source);
        map_psn(body, Body::starting_psn, packet.destination);
        map_identifier(body, Body::ca_guid, &StandIns::for_guid);
    };
    switch (message.kind) {
        case CmKind::req:
            map_offer(CmReq{});
            map_identifier(body, CmReq::service_id, &StandIns::for_service_id);
            for (const auto& path : {CmReq::primary_path, CmReq::alternate_path})
                map_path(CmPath{}, body + path.offset);
            break;
        case CmKind::rep: map_offer(CmRep{}); break;
        case CmKind::sidr_req: map_identifier(body, CmSidrReq::service_id, &StandIns::for_service_id); break;
        case CmKind::sidr_rep:
            map_qpn(body, CmSidrRep::qpn, packet.source);
            map_identifier(body, CmSidrRep::service_id, &StandIns::for_service_id);
            break;
        case CmKind::dreq: map_qpn(body, CmDreq::remote_qpn, packet.destination); break;
        case CmKind::lap:
            map_qpn(body, CmLap::remote_qpn, packet.destination);
            map_path(CmLap{}, body);
            break;
        default: break;
    }
    // These name the GID that the sender would accept.
    const auto reason = message.get(CmRej::reason);
    if (reason == RejectReason::invalid_gid || reason == RejectReason::invalid_alternate_gid)
        map_gid(body, Run<CmRej>{"GID", CmRej::information.offset, Gid{}.bytes.size()});

    const CmService service = service_asked_in(message).value_or(CmService{});
    for (const auto& [slot, address] :
         {std::pair{RdmaCmHeader::source, service.source}, {RdmaCmHeader::destination, service.destination}}) {
        if (!address) continue;
        const std::size_t size = address->is_ipv4() ? address->ipv4().size() : slot.size();
        map_gid(body + private_data_offset(message.kind),
                Run<RdmaCmHeader>{slot.name, slot.offset + slot.size() - size, size});
    }
}

Address Mapper::mapped(const Address& address) {
    if (const auto told = mappings_.addresses.find(address); told != mappings_.addresses.end()) {
        seen_.insert(address);
        return told->second;
    }
    const auto gid = address.gid();
    return mappings_.anonymises && gid ? Address{stand_ins_.for_gid(*gid)} : address;
}

void Mapper::map_gid(std::size_t header_at, const FieldInfo& field) {
    const Bytes old = clip(source_, header_at + field.offset, field.size());
    if (old.size() < field.size()) return;
    const Gid gid = mapped(Address{Gid::from(old)}).gid().value();
    copy_bytes(Bytes{gid.bytes}.last(old.size()), MutableBytes{bytes_}.subspan(header_at + field.offset));
}

template <typename Change>
void Mapper::map_number(std::size_t header_at, const FieldInfo& field, Change change) {
    if (header_at + field.offset + field.size() > source_.size()) return;
    field.store(MutableBytes{bytes_}.subspan(header_at), change(field.load(source_.subspan(header_at))));
}

void Mapper::map_lid(std::size_t header_at, const FieldInfo& field) {
    map_number(header_at, field,
               [&](std::uint64_t lid) { return raw(mapped(Address{static_cast<Lid>(lid)}).lid().value()); });
}

void Mapper::map_qpn(std::size_t header_at, const FieldInfo& field, const Address& owner) {
    map_number(header_at, field, [&](std::uint64_t qpn) {
        const auto found = std::ranges::find_if(
            mappings_.qpns, [&](const NumberMapping& it) { return it.from == qpn && applies_to(it, owner); });
        return found != mappings_.qpns.end() ? found->to : qpn;
    });
}

void Mapper::map_psn(std::size_t header_at, const FieldInfo& field, const Address& requester) {
    const auto found =
        std::ranges::find_if(mappings_.psns, [&](const NumberMapping& it) { return applies_to(it, requester); });
    if (found == mappings_.psns.end()) return;
    map_number(header_at, field,
               [&](std::uint64_t psn) { return (Psn{psn} + (Psn{found->to} - Psn{found->from})).value(); });
}

void Mapper::map_identifier(std::size_t header_at, const FieldInfo& field, StandIn stand_in) {
    map_number(header_at, field,
               [&](std::uint64_t real) { return mappings_.anonymises ? (stand_ins_.*stand_in)(real) : real; });
}

std::vector<Address> Mapper::unseen_addresses() const {
    std::vector<Address> unseen;
    for (const auto& [from, to] : mappings_.addresses) {
        if (!seen_.contains(from)) unseen.push_back(from);
    }
    return unseen;
}

}  // namespace rdmascope
