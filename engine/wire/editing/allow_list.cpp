// Each list names its fields one by one, so that a field that is added to a header stays hidden until it is added here.
#include "engine/wire/editing/allow_list.hpp"

#include "engine/wire/cm.hpp"

namespace rdmascope {
namespace {

/// Copies from one part of a frame, and never from after the end of that part.
class FieldCopier {
public:
    FieldCopier(Bytes from, MutableBytes to) : from_{from}, to_{to} {}

    FieldCopier at(std::size_t offset) const {
        offset = std::min(offset, from_.size());
        return {from_.subspan(offset), to_.subspan(offset)};
    }

    /// It takes no runs of bytes, which are what addresses and data are.
    template <typename Header, typename... Values>
    void fields(const Field<Header, Values>&... listed) const {
        for (const FieldInfo& field : list_fields(listed...)) {
            if (field.offset + field.size() <= from_.size()) field.store(to_, field.load(from_));
        }
    }

    void everything() const { copy_bytes(from_, to_); }

private:
    Bytes from_;
    MutableBytes to_;
};

FieldCopier copier_for_payload(const Packet& packet, MutableBytes to) {
    return {packet.payload(), to.subspan(std::min(packet.payload_at(), to.size()))};
}

/// It copies nothing if the packet has no such header.
template <typename Header>
FieldCopier copier_for(const Packet& packet, MutableBytes to) {
    const bool has_it = packet.has_bth && !packet.opcode.is_opaque() && packet.opcode.has<Header>();
    return FieldCopier{has_it ? packet.transport() : Bytes{}, to.subspan(packet.bth_at)}.at(
        packet.opcode.offset_of<Header>());
}

/// Only what chains them together. The zeros that are left read as padding, or as a route with no segments.
void copy_ipv6_extension_headers(const Packet& packet, const FieldCopier& frame) {
    const Bytes headers = packet.frame.first(packet.udp_at());
    IpProtocol kind = peek(clip(headers, packet.network_at), Ipv6::next_header).value_or(IpProtocol::udp);
    for (std::size_t at = packet.network_at + Ipv6::size; const auto header = View<Ipv6Extension>::at(headers, at);) {
        if (kind == IpProtocol::fragment) {
            frame.at(at).fields(Ipv6Extension::next_header, Ipv6Extension::more_fragments);
        } else {
            frame.at(at).fields(Ipv6Extension::next_header, Ipv6Extension::extra_units);
            at += Ipv6Extension::size * (*header)[Ipv6Extension::extra_units];
        }
        at += Ipv6Extension::size;
        kind = (*header)[Ipv6Extension::next_header];
    }
}

void copy_network_headers(const Packet& packet, MutableBytes to) {
    const FieldCopier frame{packet.frame, to};
    if (packet.is_infiniband()) {
        frame.at(packet.lrh_at())
            .fields(Lrh::virtual_lane, Lrh::link_version, Lrh::service_level, Lrh::reserved2, Lrh::next_header,
                    Lrh::reserved5, Lrh::packet_words);
    }
    if (packet.framing == Framing::roce_v2_ipv4) {
        frame.at(packet.network_at)
            .fields(Ipv4::version, Ipv4::header_words, Ipv4::traffic_class, Ipv4::total_length, Ipv4::identification,
                    Ipv4::dont_fragment, Ipv4::more_fragments, Ipv4::ttl, Ipv4::protocol);
    } else if (packet.framing != Framing::ib_local) {
        frame.at(packet.network_at)
            .fields(Grh::version, Grh::traffic_class, Grh::flow_label, Grh::payload_length, Grh::next_header,
                    Grh::hop_limit);
    }
    if (packet.framing == Framing::roce_v2_ipv6) copy_ipv6_extension_headers(packet, frame);
    if (packet.is_roce_v2()) frame.at(packet.udp_at()).fields(Udp::source_port, Udp::destination_port, Udp::length);
}

/// A path of a REQ, or a LAP, which has the same fields in other places.
template <typename Path>
void copy_path(const FieldCopier& path) {
    path.fields(Path::flow_label, Path::packet_rate, Path::traffic_class, Path::hop_limit, Path::service_level,
                Path::subnet_local, Path::ack_timeout);
}

void copy_req(const FieldCopier& body) {
    body.fields(CmReq::vendor_id, CmReq::qkey, CmReq::qpn, CmReq::responder_resources, CmReq::local_eecn,
                CmReq::initiator_depth, CmReq::remote_eecn, CmReq::remote_response_timeout, CmReq::transport,
                CmReq::flow_control, CmReq::starting_psn, CmReq::local_response_timeout, CmReq::retry_count,
                CmReq::pkey, CmReq::path_mtu, CmReq::rdc_exists, CmReq::rnr_retry_count, CmReq::max_retries, CmReq::srq,
                CmReq::extended_transport);
    for (const auto& path : {CmReq::primary_path, CmReq::alternate_path}) copy_path<CmPath>(body.at(path.offset));
}

void copy_cm_fields(const CmMessage& message, const FieldCopier& body) {
    body.fields(CmIds::local);
    if (message.kind != CmKind::req && !message.is_sidr()) body.fields(CmIds::remote);
    switch (message.kind) {
        case CmKind::req: copy_req(body); break;
        case CmKind::mra: body.fields(CmMra::subject, CmMra::service_timeout); break;
        case CmKind::rej: body.fields(CmRej::subject, CmRej::information_length, CmRej::reason); break;
        case CmKind::rep:
            body.fields(CmRep::qkey, CmRep::qpn, CmRep::vendor_id_high, CmRep::eecn, CmRep::vendor_id_middle,
                        CmRep::starting_psn, CmRep::vendor_id_low, CmRep::responder_resources, CmRep::initiator_depth,
                        CmRep::ack_delay, CmRep::failover, CmRep::flow_control, CmRep::rnr_retry_count, CmRep::srq);
            break;
        case CmKind::dreq: body.fields(CmDreq::remote_qpn); break;
        case CmKind::lap:
            body.fields(CmLap::remote_qpn, CmLap::remote_response_timeout);
            copy_path<CmLap>(body);
            break;
        case CmKind::apr: body.fields(CmApr::information_length, CmApr::status); break;
        case CmKind::sidr_req: body.fields(CmSidrReq::pkey); break;
        case CmKind::sidr_rep:
            body.fields(CmSidrRep::status, CmSidrRep::information_length, CmSidrRep::qpn, CmSidrRep::qkey);
            break;
        default: break;
    }
    if (service_asked_in(message).value_or(CmService{}).source) {
        body.at(private_data_offset(message.kind))
            .fields(RdmaCmHeader::version, RdmaCmHeader::ip_version, RdmaCmHeader::source_port);
    }
}

/// From the start of the body. The header of rdma_cm is no part of it, even if the capture has cut that header.
std::size_t application_data_offset(const CmMessage& message) {
    switch (message.kind) {
        case CmKind::mra: return CmMra::private_data.offset;
        case CmKind::dreq: return CmDreq::private_data.offset;
        case CmKind::drep: return CmDrep::private_data.offset;
        case CmKind::lap: return CmLap::private_data.offset;
        case CmKind::apr: return CmApr::private_data.offset;
        default: break;
    }
    const auto service = service_asked_in(message);
    return private_data_offset(message.kind) + (service && is_rdma_cm(service->id) ? RdmaCmHeader::size : 0);
}

}  // namespace

void copy_harmless_headers(const Packet& packet, MutableBytes to) {
    copy_network_headers(packet, to);
    FieldCopier{packet.transport(), to.subspan(packet.bth_at)}.fields(
        Bth::opcode, Bth::solicited, Bth::migrated, Bth::pad_count, Bth::version, Bth::pkey, Bth::fecn, Bth::becn,
        Bth::resv6a, Bth::dest_qp, Bth::ack_request, Bth::resv7, Bth::psn);
    copier_for<Deth>(packet, to).fields(Deth::qkey, Deth::reserved, Deth::source_qp);
    copier_for<Xrceth>(packet, to).fields(Xrceth::reserved, Xrceth::srq);
    copier_for<Feth>(packet, to).fields(Feth::reserved, Feth::selectivity, Feth::placement);
    copier_for<Reth>(packet, to).fields(Reth::address, Reth::key, Reth::length);
    copier_for<AtomicEth>(packet, to).fields(AtomicEth::address, AtomicEth::key);
    copier_for<Aeth>(packet, to).fields(Aeth::syndrome, Aeth::msn);
    copier_for<Ieth>(packet, to).fields(Ieth::key);
}

void copy_harmless_mad_fields(const Packet& packet, MutableBytes to) {
    if (!packet.is_mad()) return;
    const Bytes payload = packet.payload();
    const FieldCopier mad = copier_for_payload(packet, to);
    mad.fields(MadHeader::base_version, MadHeader::management_class, MadHeader::class_version, MadHeader::method,
               MadHeader::status, MadHeader::class_specific, MadHeader::tid, MadHeader::attribute, MadHeader::modifier);
    if (const auto message = CmMessage::in(payload)) copy_cm_fields(*message, mad.at(MadHeader::size));
    if (active_rmpp_in(payload)) {
        mad.fields(Rmpp::version, Rmpp::type, Rmpp::response_time, Rmpp::last, Rmpp::first, Rmpp::active, Rmpp::status,
                   Rmpp::segment, Rmpp::length_or_window);
    }
    if (has_oui(peek(payload, MadHeader::management_class).value_or(MadClass{}))) mad.fields(VendorMad::oui);
}

void copy_application_data(const Packet& packet, MutableBytes to) {
    if (!packet.has_bth) return;
    if (packet.opcode.is_opaque()) {
        FieldCopier{packet.transport(), to.subspan(packet.bth_at)}.at(Bth::size).everything();
        return;
    }
    copier_for<AtomicEth>(packet, to).fields(AtomicEth::swap_or_add, AtomicEth::compare);
    copier_for<AtomicAckEth>(packet, to).fields(AtomicAckEth::original);
    copier_for<Immdt>(packet, to).fields(Immdt::value);

    const FieldCopier payload = copier_for_payload(packet, to);
    const MadClass kind = peek(packet.payload(), MadHeader::management_class).value_or(MadClass{});
    if (!packet.is_mad()) {
        payload.everything();
    } else if (const auto message = CmMessage::in(packet.payload())) {
        payload.at(MadHeader::size + application_data_offset(*message)).everything();
    } else if (is_vendor_class(kind)) {
        payload.at(MadHeader::size).everything();
    }
}

}  // namespace rdmascope
