// What the tracker keeps about one direction of a connection.
#pragma once

#include "engine/analysis/outstanding.hpp"
#include "engine/analysis/psn_sequence.hpp"
#include "engine/analysis/rules/message_rules.hpp"
#include "engine/analysis/sink.hpp"

namespace rdmascope {

/// The BTH names no source QP, so only a datagram's key has one.
struct FlowKey {
    Address source;
    Address destination;
    Qpn dest_qp{};
    std::optional<Qpn> source_qp;

    static FlowKey of(const Packet& packet) {
        const bool is_datagram = packet.opcode.service == Service::ud;
        return {packet.source, packet.destination, packet.dest_qp,
                is_datagram ? std::optional{packet.get(Deth::source_qp).value_or(Qpn{})} : std::nullopt};
    }

    bool operator==(const FlowKey&) const = default;
};

inline std::uint64_t route_hash(const Address& from, const Address& to) {
    return from.hash() * 31 + (to.hash() >> 1);
}

struct Response {
    FrameNumber frame = 0;
    Time time{};
    Psn psn;
    Operation operation = Operation::acknowledge;
    Answer answer = Answer::ack;
};

/// How a flow's requests fared. The flow that carries a NAK counts it.
struct Troubles {
    std::uint64_t resent_packets = 0;
    std::uint64_t sequence_naks = 0;
    std::uint64_t rnr_naks = 0;
    std::uint64_t congestion_notices = 0;
    FrameNumber fatal_nak_frame = 0;
    Syndrome fatal_nak{};
};

/// The requests that a flow carries.
struct RequestSide {
    PsnSequence sequence;
    rules::MessageCheck messages;
    Outstanding outstanding;
    std::vector<Response> early_answers;  ///< recorded before their requests
    Psn latest;
    bool latest_was_repeat = false;
    bool resend_was_asked_for = false;
    std::optional<Psn> missed;        ///< asked for again or resent, and not acknowledged since
    FrameNumber latest_recovery = 0;  ///< the last NAK for these requests, or start of a run of resends
    FrameNumber latest_repeat = 0;

    /// The request that the latest runs of resends started with, while nothing answers.
    Request stuck;
    std::uint32_t stuck_sends = 0;
};

/// The responses that a flow carries, which belong to its peer's sequence.
struct ResponseSide {
    rules::MessageCheck messages;
    std::optional<Psn> next_read_psn;
    std::optional<Psn> not_ready_at;
    std::vector<Response> unmatched;  ///< kept until the peer is known
    std::vector<Response> damaged;    ///< whose checksum findings await their fate
};

struct Flow {
    FlowId id{};
    FlowKey key;
    Service service = Service::rc;
    Flow* peer = nullptr;
    std::optional<ConnectionId> connection;
    FrameNumber announced_in = 0;  ///< the CM message that set it up, until the connection is closed

    std::uint64_t packets = 0;
    FrameNumber first_frame = 0;
    bool opened_with_response = false;
    std::optional<std::uint16_t> source_port;
    bool source_port_changed = false;
    std::optional<PKey> peer_pkey;
    FrameNumber peer_pkey_frame = 0;

    rules::PayloadSizeCheck payload_sizes;
    RequestSide requests;
    ResponseSide responses;
    Troubles troubles;
};

}  // namespace rdmascope
