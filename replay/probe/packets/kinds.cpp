#include "replay/probe/packets/kinds.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "replay/probe/dut/session.hpp"
#include "replay/probe/script/keywords.hpp"

namespace rdmascope::probes {
namespace {

using replay::Body;
using replay::Hosts;

// As rdma_cm has them.
constexpr std::uint8_t cm_timeout = 20;
constexpr std::uint8_t cm_retries = 15;
constexpr std::uint8_t cm_read_depth = 16;

constexpr std::uint32_t open_ib_oui = 0x001405;
constexpr std::uint16_t vendor_attribute = 0x0010;

constexpr std::array syndromes{std::pair{"ack", Syndrome::ack_without_credits},
                               std::pair{"rnr-nak", rnr_nak(1)},
                               std::pair{"nak-sequence", Syndrome::sequence_error},
                               std::pair{"nak-invalid-request", Syndrome::invalid_request},
                               std::pair{"nak-access", Syndrome::remote_access_error},
                               std::pair{"nak-operational", Syndrome::remote_operational_error},
                               std::pair{"nak-reserved", Syndrome{0x7F}}};

constexpr std::array rmpp_kinds{"rmpp-data", "rmpp-ack", "rmpp-stop", "rmpp-abort"};

std::string kind_of_answer(Syndrome syndrome) {
    const auto found = std::ranges::find_if(syndromes, [&](const auto& known) {
        return answer_of(syndrome) == answer_of(known.second) &&
               (answer_of(syndrome) != Answer::fatal_nak || without_reserved_bit(syndrome) == known.second);
    });
    return found->first;
}

std::string kind_of_operation(const OpcodeInfo& opcode, Syndrome syndrome) {
    const auto with_position = [&](std::string_view operation) {
        return fmt::format("{}-{}{}{}", operation,
                           std::array{"only", "first", "middle", "last"}.at(raw(opcode.position)),
                           opcode.has<Immdt>() ? "-imm" : "", opcode.has<Ieth>() ? "-inv" : "");
    };
    switch (opcode.operation) {
        case Operation::acknowledge: return kind_of_answer(syndrome);
        case Operation::atomic_acknowledge: return "atomic-ack";
        case Operation::read_response: return with_position("read-response");
        case Operation::send:
        case Operation::write: return with_position(operation_words.of(opcode.operation));
        default: return std::string{operation_words.of(opcode.operation)};
    }
}

std::uint64_t guid_of(const Qp& qp) {
    return std::uint64_t{0x02} << 56 | raw(qp.our_id) >> 8;
}

void fill_req(Mad& mad, const Qp& qp, const Hosts& hosts) {
    edit_cm<CmReq>(mad)
        .set(CmReq::service_id, qp.service)
        .set(CmReq::ca_guid, guid_of(qp))
        .set(CmReq::qpn, qp.ours)
        .set(CmReq::responder_resources, cm_read_depth)
        .set(CmReq::initiator_depth, cm_read_depth)
        .set(CmReq::remote_response_timeout, cm_timeout)
        .set(CmReq::transport, qp.config.service == Service::uc ? CmTransport::uc : CmTransport::rc)
        .set(CmReq::starting_psn, qp.their_start)
        .set(CmReq::local_response_timeout, cm_timeout)
        .set(CmReq::retry_count, max_retry_count)
        .set(CmReq::pkey, qp.config.pkey)
        .set(CmReq::path_mtu, qp.mtu)
        .set(CmReq::rnr_retry_count, max_retry_count)
        .set(CmReq::max_retries, cm_retries)
        .set(CmReq::private_data, rdma_cm_header(hosts.ours.address, hosts.peer.address));
    edit_path(mad, CmReq::primary_path)
        .set(CmPath::local_lid, permissive_lid)
        .set(CmPath::remote_lid, permissive_lid)
        .set(CmPath::local_gid, hosts.ours.address.bytes)
        .set(CmPath::remote_gid, hosts.peer.address.bytes)
        .set(CmPath::hop_limit, Envelope{}.hop_limit)
        .set(CmPath::ack_timeout, cm_timeout);
}

Mad valid_cm(CmKind kind, const Qp& qp, const Hosts& hosts) {
    const bool opens = kind == CmKind::req || kind == CmKind::sidr_req;
    Mad mad = kind == CmKind::sidr_rep ? build_cm(kind, qp.tid, qp.their_id, {})
                                       : build_cm(kind, kind == CmKind::drep ? qp.dreq_tid : qp.tid, qp.our_id,
                                                  opens ? CommunicationId{} : qp.their_id);
    switch (kind) {
        case CmKind::req: fill_req(mad, qp, hosts); break;
        case CmKind::mra: edit_cm<CmMra>(mad).set(CmMra::service_timeout, cm_timeout); break;
        case CmKind::rej: edit_cm<CmRej>(mad).set(CmRej::reason, RejectReason::consumer); break;
        case CmKind::dreq: edit_cm<CmDreq>(mad).set(CmDreq::remote_qpn, qp.theirs); break;
        case CmKind::rep:
            edit_cm<CmRep>(mad)
                .set(CmRep::qpn, qp.ours)
                .set(CmRep::starting_psn, qp.their_start)
                .set(CmRep::responder_resources, cm_read_depth)
                .set(CmRep::initiator_depth, cm_read_depth)
                .set(CmRep::rnr_retry_count, max_retry_count)
                .set(CmRep::ca_guid, guid_of(qp));
            break;
        case CmKind::sidr_req:
            edit_cm<CmSidrReq>(mad)
                .set(CmSidrReq::pkey, qp.config.pkey)
                .set(CmSidrReq::service_id, qp.service)
                .set(CmSidrReq::private_data, rdma_cm_header(hosts.ours.address, hosts.peer.address));
            break;
        case CmKind::sidr_rep:
            edit_cm<CmSidrRep>(mad)
                .set(CmSidrRep::qpn, qp.ours)
                .set(CmSidrRep::service_id, qp.service)
                .set(CmSidrRep::qkey, qp.config.qkey);
            break;
        default: break;
    }
    return mad;
}

/// One of every kind.
std::vector<Body> valid_packets(const Qp& qp, const Hosts& hosts) {
    std::vector<Body> all;
    Headers headers{.pkey = qp.config.pkey,
                    .dest_qp = qp.theirs,
                    .qkey = qp.config.qkey,
                    .source_qp = qp.ours,
                    .flush_placement = 1};
    for (const OpcodeInfo& opcode : opcode_table) {
        const bool is_played =
            opcode.service == Service::rc || opcode.service == Service::uc || opcode.service == Service::ud;
        if (!is_played || opcode.operation == Operation::unknown) continue;
        headers.opcode = opcode.code;
        headers.ack_request = opcode.is_reliable() && !opcode.is_response() && opcode.ends_message();
        for (const auto& [name, syndrome] : syndromes) {
            headers.syndrome = syndrome;
            all.emplace_back(build_transport(headers));
            if (opcode.operation != Operation::acknowledge) break;
        }
    }
    all.emplace_back(build_transport(
        {.opcode = Opcode{0x81}, .migrated = false, .pkey = qp.config.pkey, .becn = true, .dest_qp = qp.theirs}));
    for (auto kind = raw(CmKind::req); kind <= raw(CmKind::apr); ++kind)
        all.emplace_back(transport_of(valid_cm(CmKind{kind}, qp, hosts)));

    Mad mad = valid_mad(qp.tid);
    all.emplace_back(transport_of(mad));
    for (const RmppType type : {RmppType::data, RmppType::ack, RmppType::stop, RmppType::abort}) {
        Editor<Rmpp>{mad}.set(Rmpp::version, 1).set(Rmpp::active, true).set(Rmpp::type, type);
        all.emplace_back(transport_of(mad));
    }
    return all;
}

}  // namespace

std::string kind_of(const Body& body, Service of_qp) {
    if (const auto message = body.cm()) return std::string{cm_words.of(message->kind)};
    if (body.mad()) {
        const auto rmpp = active_rmpp_in(body.payload());
        const std::size_t type = rmpp ? raw((*rmpp)[Rmpp::type]) : 0;
        return type >= 1 && type <= rmpp_kinds.size() ? rmpp_kinds.at(type - 1) : "mad";
    }
    const OpcodeInfo& opcode = body.opcode();
    if (opcode.operation == Operation::congestion_notice) return "cnp";
    const bool is_played =
        opcode.service == Service::rc || opcode.service == Service::uc || opcode.service == Service::ud;
    if (!body.has_bth() || !is_played || opcode.operation == Operation::unknown) return std::string{any_packet};
    return (opcode.service == of_qp ? "" : fmt::format("{}-", service_words.of(opcode.service))) +
           kind_of_operation(opcode, body.headers().syndrome);
}

Body valid_packet(std::string_view kind, const Qp& qp, const Hosts& hosts) {
    std::vector<std::string> kinds;
    for (Body& body : valid_packets(qp, hosts)) {
        std::string name = kind_of(body, qp.config.service);
        const OpcodeInfo& opcode = body.opcode();
        const bool is_send_only = opcode.operation == Operation::send && opcode.position == Position::only;
        if (name == kind || (kind == any_packet && is_send_only)) return std::move(body);
        if (opcode.service == qp.config.service || opcode.service == Service::cnp || body.cm() || body.mad())
            kinds.push_back(std::move(name));
    }
    throw StatementError{fmt::format("'{}' is not a kind of packet on {}. The kinds are: {}", kind,
                                     to_string(qp.config.service), fmt::join(kinds, ", "))};
}

Mad valid_mad(TransactionId tid, MadClass kind) {
    Mad mad{};
    Editor<MadHeader>{mad}
        .set(MadHeader::base_version, 1)
        .set(MadHeader::management_class, kind)
        .set(MadHeader::class_version, 1)
        .set(MadHeader::method, MadMethod::get)
        .set(MadHeader::tid, tid)
        .set(MadHeader::attribute, vendor_attribute);
    if (has_oui(kind)) Editor<VendorMad>{mad}.set(VendorMad::oui, open_ib_oui);
    return mad;
}

ByteVector rdma_cm_header(const Gid& source, const Gid& destination) {
    constexpr std::uint16_t source_port = 40000;
    ByteVector header;
    append_header<RdmaCmHeader>(header).set(RdmaCmHeader::source_port, source_port);
    set_rdma_cm_address(header, RdmaCmHeader::source, source);
    set_rdma_cm_address(header, RdmaCmHeader::destination, destination);
    return header;
}

std::size_t data_offset_in(Bytes mad) {
    if (const auto message = CmMessage::in(mad)) {
        const auto service = service_asked_in(*message);
        return MadHeader::size + private_data_offset(message->kind) +
               (service && is_rdma_cm(service->id) ? RdmaCmHeader::size : 0);
    }
    const MadClass kind = peek(mad, MadHeader::management_class).value_or(MadClass{});
    return may_use_rmpp(kind) ? Rmpp::size + rmpp_class_header_size(kind) : MadHeader::size;
}

Bytes data_in(const Body& body) {
    return clip(body.payload(), body.cm() || body.mad() ? data_offset_in(body.payload()) : 0);
}

}  // namespace rdmascope::probes
