// Recognising, building and naming CM messages.
#pragma once

#include <string>

#include "engine/wire/address.hpp"
#include "engine/wire/cm_messages.hpp"
#include "engine/wire/opcode.hpp"

namespace rdmascope {

inline constexpr std::uint8_t cm_class_version = 2;

/// A CM MAD. It borrows its bytes, of which the capture may have kept only some.
struct CmMessage {
    CmKind kind{};
    TransactionId tid{};
    std::uint8_t class_version = 0;
    CommunicationId local_id{};
    CommunicationId remote_id{};
    Bytes body;

    /// Nothing for any other MAD, or if the communication IDs are cut off.
    static std::optional<CmMessage> in(Bytes mad);

    bool is_whole() const { return body.size() >= cm_body_size; }
    bool is_sidr() const { return kind == CmKind::sidr_req || kind == CmKind::sidr_rep; }

    /// A field of this kind of message, if the capture holds it.
    template <typename Body, typename Value>
    std::optional<Value> get(const Field<Body, Value>& field) const {
        return kind == Body::kind ? peek(body, field) : std::nullopt;
    }

    template <typename Body>
    std::optional<View<Body>> as() const {
        return kind == Body::kind ? View<Body>::at(body) : std::nullopt;
    }
};

/// A CM MAD whose body is zero after the IDs.
Mad build_cm(CmKind kind, TransactionId tid, CommunicationId local, CommunicationId remote);

template <typename Body>
Editor<Body> edit_cm(MutableBytes mad) {
    return Editor<Body>{mad, MadHeader::size};
}

inline Editor<CmPath> edit_path(MutableBytes req_mad, const Run<CmReq>& path) {
    return Editor<CmPath>{req_mad, MadHeader::size + path.offset};
}

inline View<CmPath> path_of(View<CmReq> req, const Run<CmReq>& path) {
    return View<CmPath>{req[path].first<CmPath::size>()};
}

/// The GID that a path gives for the REQ's receiver.
inline Gid remote_gid_of(View<CmReq> req, const Run<CmReq>& path) {
    return Gid::from(path_of(req, path)[CmPath::remote_gid]);
}

/// On RoCE the LIDs mean nothing, so a GID announces an alternate path as well as a LID does.
bool has_alternate_path(View<CmReq> req);

/// Whether the service's private data starts with an RdmaCmHeader.
constexpr bool is_rdma_cm(ServiceId service) {
    return raw(service) >> 24 == 1;
}

/// rdma_cm's port spaces. A service ID is one of these, and a port.
enum class PortSpace : std::uint16_t { tcp = 0x0106, udp = 0x0111 };

constexpr PortSpace port_space_of(ServiceId service) {
    return PortSpace{static_cast<std::uint16_t>(raw(service) >> 16)};
}

constexpr ServiceId service_at(PortSpace space, std::uint16_t port) {
    return ServiceId{std::uint64_t{raw(space)} << 16 | port};
}

/// That of rdma_cm's datagram services.
inline constexpr QKey rdma_cm_qkey{0x01234567};

/// What a REQ or SIDR_REQ asks for.
struct CmService {
    ServiceId id{};

    // From rdma_cm's header, if the request has one and the capture holds it.
    std::optional<std::uint16_t> source_port;
    std::optional<Gid> source;
    std::optional<Gid> destination;

    std::optional<std::uint16_t> port() const {
        return is_rdma_cm(id) ? std::optional{static_cast<std::uint16_t>(raw(id))} : std::nullopt;
    }
};

std::optional<CmService> service_asked_in(const CmMessage& message);

/// From the start of the body. It is the body's size for a message that no application writes to.
std::size_t private_data_offset(CmKind kind);

/// The private data of a whole request for one of rdma_cm's services.
std::optional<MutableBytes> rdma_cm_header_in(MutableBytes mad);

Gid rdma_cm_address(View<RdmaCmHeader> header, const Run<RdmaCmHeader>& slot);

/// Sets the header's IP version too.
void set_rdma_cm_address(MutableBytes header, const Run<RdmaCmHeader>& slot, const Gid& address);

constexpr Service service_of(CmTransport transport) {
    return std::array{Service::rc, Service::uc, Service::rd, Service::xrc}.at(raw(transport));
}

std::string_view to_string(CmKind kind);

/// Such as "reason 8, invalid service ID".
std::string describe(RejectReason reason);

/// Such as "port 4420 on 192.0.2.1".
std::string describe(const CmService& service);

/// Such as "status 1, unsupported service".
std::string describe_sidr_status(std::uint8_t status);
std::string describe_apr_status(std::uint8_t status);

}  // namespace rdmascope
