#include "engine/wire/cm.hpp"

#include <fmt/format.h>

namespace rdmascope {
namespace {

std::string describe_status(std::uint8_t status, std::span<const std::string_view> names) {
    return fmt::format("status {}, {}", status, status < names.size() ? names[status] : "not defined");
}

}  // namespace

std::optional<CmMessage> CmMessage::in(Bytes mad) {
    const auto header = View<MadHeader>::at(mad);
    const auto ids = View<CmIds>::at(mad, MadHeader::size);
    if (!header || !ids || (*header)[MadHeader::management_class] != MadClass::communication) return std::nullopt;
    const CmKind kind{(*header)[MadHeader::attribute]};
    if (kind < CmKind::req || kind > CmKind::spr) return std::nullopt;

    CmMessage message{.kind = kind,
                      .tid = (*header)[MadHeader::tid],
                      .class_version = (*header)[MadHeader::class_version],
                      .local_id = (*ids)[CmIds::local],
                      .body = mad.subspan(MadHeader::size)};
    if (kind != CmKind::req && !message.is_sidr()) message.remote_id = (*ids)[CmIds::remote];
    return message;
}

Mad build_cm(CmKind kind, TransactionId tid, CommunicationId local, CommunicationId remote) {
    Mad mad{};
    Editor<MadHeader>{mad}
        .set(MadHeader::base_version, 1)
        .set(MadHeader::management_class, MadClass::communication)
        .set(MadHeader::class_version, cm_class_version)
        .set(MadHeader::method, MadMethod::send)
        .set(MadHeader::tid, tid)
        .set(MadHeader::attribute, raw(kind));
    edit_cm<CmIds>(mad).set(CmIds::local, local).set(CmIds::remote, remote);
    return mad;
}

bool has_alternate_path(View<CmReq> req) {
    const View<CmPath> path = path_of(req, CmReq::alternate_path);
    return path[CmPath::local_lid] != Lid{} || !remote_gid_of(req, CmReq::alternate_path).is_zero();
}

std::optional<CmService> service_asked_in(const CmMessage& message) {
    const bool is_req = message.kind == CmKind::req;
    const auto id = is_req ? message.get(CmReq::service_id) : message.get(CmSidrReq::service_id);
    if (!id) return std::nullopt;
    const auto header = View<RdmaCmHeader>::at(message.body, private_data_offset(message.kind));
    const std::uint8_t ip_version = header ? (*header)[RdmaCmHeader::ip_version] : 0;
    if (!is_rdma_cm(*id) || (ip_version != 4 && ip_version != 6)) return CmService{*id};

    return CmService{*id, (*header)[RdmaCmHeader::source_port], rdma_cm_address(*header, RdmaCmHeader::source),
                     rdma_cm_address(*header, RdmaCmHeader::destination)};
}

std::size_t private_data_offset(CmKind kind) {
    switch (kind) {
        case CmKind::req: return CmReq::private_data.offset;
        case CmKind::rej: return CmRej::private_data.offset;
        case CmKind::rep: return CmRep::private_data.offset;
        case CmKind::rtu: return CmRtu::private_data.offset;
        case CmKind::sidr_req: return CmSidrReq::private_data.offset;
        case CmKind::sidr_rep: return CmSidrRep::private_data.offset;
        default: return cm_body_size;
    }
}

std::optional<MutableBytes> rdma_cm_header_in(MutableBytes mad) {
    const auto message = CmMessage::in(mad);
    const auto service = message && message->is_whole() ? service_asked_in(*message) : std::nullopt;
    if (!message || !service || !service->source) return std::nullopt;
    return mad.subspan(MadHeader::size + private_data_offset(message->kind));
}

Gid rdma_cm_address(View<RdmaCmHeader> header, const Run<RdmaCmHeader>& slot) {
    return Gid::from(header[RdmaCmHeader::ip_version] == 4 ? header[slot].last(4) : header[slot]);
}

void set_rdma_cm_address(MutableBytes header, const Run<RdmaCmHeader>& slot, const Gid& address) {
    Editor<RdmaCmHeader>{header}.set(RdmaCmHeader::ip_version, address.is_ipv4() ? 4 : 6).set(slot, {});
    const Bytes bytes = address.is_ipv4() ? address.ipv4() : Bytes{address.bytes};
    std::ranges::copy(bytes, header.subspan(slot.offset, slot.size()).last(bytes.size()).begin());
}

std::string describe(const CmService& service) {
    const auto port = service.port();
    if (!port) return fmt::format("service ID {:#x}", raw(service.id));
    return fmt::format("port {}{}", *port, service.destination ? " on " + to_string(*service.destination) : "");
}

std::string describe_sidr_status(std::uint8_t status) {
    constexpr auto names =
        std::to_array<std::string_view>({"success", "unsupported service (nobody listens on it)", "rejected",
                                         "no QP available", "redirect", "unsupported version", "invalid P_Key"});
    return describe_status(status, names);
}

std::string describe_apr_status(std::uint8_t status) {
    constexpr auto names = std::to_array<std::string_view>(
        {"accepted", "invalid communication ID", "alternate paths unsupported", "rejected", "redirect",
         "already the current path", "invalid QPN", "invalid LID", "invalid GID", "invalid flow label",
         "invalid traffic class", "invalid hop limit", "invalid packet rate", "invalid SL"});
    return describe_status(status, names);
}

std::string_view to_string(CmKind kind) {
    constexpr auto names = std::to_array<std::string_view>(
        {"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP", "LAP", "APR", "SAP", "SPR"});
    return names.at(static_cast<std::size_t>(raw(kind) - raw(CmKind::req)));
}

std::string describe(RejectReason reason) {
    constexpr auto names = std::to_array<std::string_view>({
        "not defined",
        "no QP available",
        "no EE context available",
        "no resources",
        "timeout",
        "unsupported request",
        "invalid communication ID",
        "invalid communication instance",
        "invalid service ID (nobody listens on it)",
        "invalid transport type",
        "stale connection",
        "RDC does not exist",
        "invalid GID",
        "invalid LID",
        "invalid SL",
        "invalid traffic class",
        "invalid hop limit",
        "invalid packet rate",
        "invalid alternate GID",
        "invalid alternate LID",
        "invalid alternate SL",
        "invalid alternate traffic class",
        "invalid alternate hop limit",
        "invalid alternate packet rate",
        "port and CM redirect",
        "port redirect",
        "invalid path MTU",
        "too few responder resources",
        "rejected by the application",
        "RNR retry count refused",
        "duplicate local communication ID",
        "unsupported class version",
        "invalid flow label",
        "invalid alternate flow label",
        "invalid P_Key",
        "vendor option unsupported",
    });
    return fmt::format("reason {}, {}", raw(reason), names.at(raw(reason) < names.size() ? raw(reason) : 0));
}

}  // namespace rdmascope
