// Short ways to write packets in tests. PSNs are offsets, so any test can straddle the wrap.
#pragma once

#include <gmock/gmock.h>

#include "engine/wire/cm.hpp"
#include "engine/wire/headers.hpp"
#include "engine/wire/packet.hpp"

namespace rdmascope::test {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline Gid gid(std::string_view text) {
    return parse_address(text).value().gid().value();
}

inline const Gid client = gid("192.0.2.2");
inline const Gid server = gid("192.0.2.1");
inline constexpr Mac client_mac{2, 0, 0, 0, 0, 2};
inline constexpr Mac server_mac{2, 0, 0, 0, 0, 1};
inline constexpr std::uint32_t mtu = 1024;
inline constexpr std::array all_framings{Framing::roce_v2_ipv4, Framing::roce_v2_ipv6, Framing::roce_v1,
                                         Framing::ib_local, Framing::ib_global};

/// Bytes that differ from their neighbours, so that a misplaced one shows.
inline ByteVector pattern(std::size_t size, std::size_t start = 0) {
    ByteVector bytes(size);
    for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<Byte>((start + i) % 251 + 1);
    return bytes;
}

inline Envelope envelope_for(Framing framing, bool to_server = true) {
    const bool is_ipv4 = framing == Framing::roce_v2_ipv4;
    Envelope envelope{
        framing, client_mac, server_mac, is_ipv4 ? client : gid("2001:db8::2"), is_ipv4 ? server : gid("2001:db8::1"),
        Lid{2},  Lid{1}};
    if (!to_server) {
        std::swap(envelope.source, envelope.destination);
        std::swap(envelope.source_mac, envelope.destination_mac);
        std::swap(envelope.source_lid, envelope.destination_lid);
    }
    return envelope;
}

/// A packet whose QPN and first PSN are still open.
struct Draft {
    Headers headers;
    std::int64_t psn = 0;
    ByteVector payload;
    EnvelopeFaults faults;

    template <typename Value>
    Draft with(Value Headers::* member, std::type_identity_t<Value> value) const {
        Draft changed = *this;
        changed.headers.*member = value;
        return changed;
    }

    Draft with(const EnvelopeFaults& added) const { return {headers, psn, payload, added}; }
    Draft at(std::uint64_t address, MemoryKey key, std::uint32_t length) const {
        return with(&Headers::address, address).with(&Headers::key, key).with(&Headers::length, length);
    }

    ByteVector transport(Qpn dest_qp = Qpn{0x11}, Psn first = Psn{1000}) const {
        Headers whole = headers;
        if (whole.dest_qp == Qpn{}) whole.dest_qp = dest_qp;
        whole.psn = first + psn;
        return build_transport(whole, payload);
    }
};

inline Draft packet(Service service, Operation operation, Position position, std::int64_t psn, std::size_t size,
                    HeaderSet extra = 0) {
    const OpcodeInfo& opcode = info(find_opcode(service, operation, position, extra).value());
    const bool asks = opcode.is_reliable() && !opcode.is_response() && opcode.ends_message();
    return {{.opcode = opcode.code, .ack_request = asks},
            psn,
            pattern(size, static_cast<std::size_t>(std::abs(psn)) * mtu)};
}

inline Draft send(std::int64_t psn, std::size_t size = 64, Position position = Position::only,
                  Service service = Service::rc) {
    return packet(service, Operation::send, position, psn, size);
}

inline Draft write(std::int64_t psn, std::uint32_t size = 64, Position position = Position::only) {
    return packet(Service::rc, Operation::write, position, psn, size).at(0x1000, MemoryKey{0x77}, size);
}

inline Draft read(std::int64_t psn, std::uint32_t length = 64) {
    return packet(Service::rc, Operation::read, Position::only, psn, 0).at(0x1000, MemoryKey{0x77}, length);
}

inline Draft fetch_add(std::int64_t psn, std::uint64_t amount = 1) {
    return packet(Service::rc, Operation::fetch_add, Position::only, psn, 0)
        .at(0x1000, MemoryKey{0x77}, 0)
        .with(&Headers::swap_or_add, amount);
}

inline Draft datagram(std::size_t size, QKey qkey = QKey{0x11111111}) {
    return send(0, size, Position::only, Service::ud).with(&Headers::qkey, qkey).with(&Headers::source_qp, Qpn{0x100});
}

inline Draft ack(std::int64_t psn, Syndrome syndrome = Syndrome::ack_without_credits) {
    return packet(Service::rc, Operation::acknowledge, Position::only, psn, 0).with(&Headers::syndrome, syndrome);
}

/// With the count of messages that it completes.
inline Draft ack(std::int64_t psn, std::uint32_t msn) {
    return ack(psn).with(&Headers::msn, msn);
}

inline Draft read_response(std::int64_t psn, std::size_t size = 64, Position position = Position::only) {
    return packet(Service::rc, Operation::read_response, position, psn, size);
}

inline Draft atomic_ack(std::int64_t psn, std::uint64_t original) {
    return packet(Service::rc, Operation::atomic_acknowledge, Position::only, psn, 0)
        .with(&Headers::original, original);
}

inline Draft management(const Mad& mad) {
    Draft draft = datagram(0, general_services_qkey)
                      .with(&Headers::dest_qp, general_services_qp)
                      .with(&Headers::source_qp, general_services_qp);
    draft.payload = to_vector(mad);
    return draft;
}

/// From a switch. At 100 Gb/s, 0xFFFF quanta last 336 us.
inline ByteVector pfc(std::uint8_t priority, std::uint16_t quanta) {
    ByteVector frame{0x01, 0x80, 0xC2, 0,    0,    1, 2, 0, 0,
                     0,    0,    0x99, 0x88, 0x08, 1, 1, 0, static_cast<Byte>(1U << priority)};
    frame.resize(60);
    store_be(MutableBytes{frame}.subspan(18 + std::size_t{2} * priority, 2), quanta);
    return frame;
}

inline constexpr ServiceId service{0x1000};
inline constexpr CommunicationId client_id{0xC11E};

inline Mad req(Qpn qpn, Psn starting_psn = Psn{5000}) {
    Mad mad = build_cm(CmKind::req, TransactionId{7}, client_id, {});
    edit_cm<CmReq>(mad)
        .set(CmReq::service_id, service)
        .set(CmReq::qpn, qpn)
        .set(CmReq::starting_psn, starting_psn)
        .set(CmReq::pkey, default_pkey)
        .set(CmReq::retry_count, max_retry_count)
        .set(CmReq::max_retries, 15)
        .set(CmReq::path_mtu, PathMtu::mtu1024);
    edit_path(mad, CmReq::primary_path).set(CmPath::local_gid, client.bytes).set(CmPath::remote_gid, server.bytes);
    return mad;
}

inline constexpr CommunicationId server_id{2};

inline Mad reply(CmKind kind) {
    return build_cm(kind, TransactionId{7}, server_id, client_id);
}

inline Mad from_active_side(CmKind kind) {
    return build_cm(kind, TransactionId{7}, client_id, server_id);
}

/// Whether a text holds all these.
template <typename... Parts>
auto says(Parts... parts) {
    return testing::AllOf(HasSubstr(parts)...);
}

}  // namespace rdmascope::test
