// What the tracker keeps about one direction of a connection.
#pragma once

#include "engine/analysis/rules/message_rules.hpp"
#include "engine/analysis/sink.hpp"
#include "engine/analysis/stream/stream.hpp"
#include "engine/analysis/traffic.hpp"

namespace rdmascope {

/// The BTH names no source QP, so only a datagram's key has one.
struct FlowKey {
    Address source;
    Address destination;
    Qpn dest_qp{};
    std::optional<Qpn> source_qp;
    bool is_notices = false;  ///< CNPs for a QP that has no flow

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

/// The responses that a flow carries, which belong to its peer's sequence.
struct ResponseSide {
    rules::MessageCheck messages;
    PsnSequence reads;
    Psn latest_read;
    std::optional<Psn> next_read_psn;  ///< nothing after a resend
    std::optional<Psn> not_ready_at;
    std::vector<Response> unmatched;  ///< kept until the peer is known
    std::vector<Response> damaged;    ///< whose checksum findings await their fate
    Naks naks;
};

/// A flow as it was before requests that may be the first of its QPN's next connection, and what has come since.
struct Fork {
    Stream requests;
    Traffic traffic;
    Duration pause{};
    bool was_refused = false;

    std::vector<Request> since;
    Traffic traffic_since;
};

/// A request that was sent once or twice, and whose answer is long overdue when the capture ends.
struct Overdue {
    enum class Kind : std::uint8_t {
        given_up,     ///< its retries are used up
        peer_silent,  ///< several are overdue, and nothing shows that the requester has their answers
        unexplained,  ///< the capture may well have missed the answer
    };

    Kind kind = Kind::unexplained;
    Ending ending;
    Duration wait{};
    std::uint64_t requests = 0;  ///< that ask for an answer and have none
};

struct Flow {
    FlowId id{};
    FlowKey key;
    Service service = Service::rc;
    Flow* peer = nullptr;
    std::optional<ConnectionId> connection;
    FrameNumber announced_in = 0;  ///< the CM message that set it up, until the connection is closed
    Time closed = Time::max();     ///< by CM

    Traffic traffic;
    Moment first_gap;
    FrameNumber unanswered_mad = 0;
    FrameNumber peer_pkey_frame = 0;
    std::optional<PKey> peer_pkey;
    std::uint16_t noted_quirks = 0;
    bool opened_with_response = false;
    bool source_port_changed = false;

    rules::PayloadSizeCheck payload_sizes;
    rules::MessageCheck messages;
    Stream requests;
    ResponseSide responses;
    std::unique_ptr<Fork> fork;  ///< until an answer settles it
    std::unique_ptr<Overdue> overdue;

    /// The MTU that cuts up the responses to its READs.
    std::optional<PathMtu> responder_mtu() const {
        return peer != nullptr && peer->payload_sizes.mtu() ? peer->payload_sizes.mtu() : payload_sizes.mtu();
    }
};

}  // namespace rdmascope
