// The packets of one QP on their way from a trace to a plan, and the stages that work on them.
// The stages run in the order in which they are declared here. Those of `planner/order` follow them.
//
// "We" are the recorded host whose packets the replay sends. "The peer" is the other recorded host. "The target" is the
// live device that stands in for the peer.
#pragma once

#include "replay/plan/plan.hpp"
#include "replay/plan/remarks.hpp"
#include "replay/planner/qp/plan_options.hpp"
#include "replay/planner/trace/trace.hpp"

namespace rdmascope::replay {

/// Values for `is_ours`, and for parameters that name a sender or a requester.
inline constexpr bool ours = true;
inline constexpr bool peers = false;

/// A `stray` packet is in no PSN sequence: it is a CNP, or so malformed that it would not reach the QP.
enum class Role : std::uint8_t { request, response, cm, mad, stray };

/// A packet of the trace, and what the plan does with it.
struct QpPacket : TracePacket {
    Role role = Role::stray;

    // For our packets.
    bool is_withheld = false;  ///< it is not sent
    /// A request: the target executes it at this point, and no other copy of its PSN. If it is also withheld, another
    /// copy is sent, which the target keeps until now.
    bool is_executed = false;

    // For the peer's packets.
    bool is_ignored = false;            ///< the plan has no step for it
    bool is_optional = false;           ///< it is checked if the target sends it, but the replay does not wait for it
    bool has_unknown_data = false;      ///< the target cannot be given the data of this packet
    std::uint64_t after_responses = 0;  ///< see Expect

    bool is(Role wanted, bool sender) const { return role == wanted && is_ours == sender; }
    bool is_data() const { return role == Role::request || role == Role::response; }
    bool is_answer(Answer wanted) const { return role == Role::response && body.answer() == wanted; }
    bool is_cm(CmKind kind) const { return role == Role::cm && body.cm().value().kind == kind; }

    /// An ACK that carries no data, unlike a READ response or an atomic ACK.
    bool is_plain_ack() const { return is_answer(Answer::ack) && opcode().operation == Operation::acknowledge; }

    /// For a request: whether it needs a response of its own, as a READ or an atomic does. No later ACK can replace
    /// that.
    bool is_rd_atomic() const { return response_to(opcode().operation) != Operation::acknowledge; }

    /// Whether it is a request of that requester, or a response to one.
    bool is_in_sequence_of(bool requester) const {
        return is(Role::request, requester) || is(Role::response, !requester);
    }

    /// For a response: it acknowledges every PSN before this one.
    RelativePsn acknowledges_before() const { return is_answer(Answer::ack) ? psn + 1 : psn; }
};

/// What every stretch needs of the analysis of its QP. The summary is large, and most stretches never look at it.
struct QpFacts {
    std::optional<PathMtu> path_mtu;
    FrameNumber misjudged_read = 0;  ///< the peer's request that shows that it counts the PSNs of a READ wrongly
    bool may_lack_packets = false;   ///< a response without a cause is the fault of the capture, and not of its sender
    bool is_harmlessly_reordered = false;  ///< it has reordered packets, but no NAK and no retransmission
    bool has_fatal_nak = false;
};

/// A stretch of the packets of one QP of the peer, or of one MAD transaction. Each of those becomes one channel of the
/// plan. A short trace has one stretch for each channel; stretch.hpp says where a long one is cut.
struct QpTrace {
    ChannelId id{};
    Channel channel;
    std::vector<QpPacket> packets;
    const ConnectionSummary* summary = nullptr;  ///< null if the packets belong to no connection
    QpFacts facts;

    bool is_first = true;
    bool is_last = true;
    bool peer_has_spoken = false;  ///< in this stretch or an earlier one
    std::size_t backlog = 0;       ///< how many packets of the QP were waiting to be planned, these included

    /// By requester, the PSNs of the plan that the stretch covers. The stages see them count from 0.
    std::array<RelativePsn, 2> first_psns{};
    std::array<RelativePsn, 2> end_psns{INT64_MAX, INT64_MAX};

    bool has_cm() const { return std::ranges::find(packets, Role::cm, &QpPacket::role) != packets.end(); }

    /// The first CM message of that kind, from that sender if one is given. Null if there is none.
    const QpPacket* find_cm(CmKind kind, std::optional<bool> sender = {}) const {
        const auto found = std::ranges::find_if(packets, [&](const QpPacket& packet) {
            return packet.is_cm(kind) && (!sender || packet.is_ours == *sender);
        });
        return found == packets.end() ? nullptr : &*found;
    }

    RelativePsn first_psn_of(bool requester) const { return first_psns.at(requester ? 1 : 0); }
    RelativePsn end_psn_of(bool requester) const { return end_psns.at(requester ? 1 : 0); }

    /// What the analysis says of the peer. Null if the packets belong to no connection.
    const ConnectionEnd* peers_end(const Trace& trace) const {
        return summary == nullptr ? nullptr : &trace.peers_end(*summary);
    }

    /// The first PSN after this request.
    RelativePsn end_of(const QpPacket& request) const { return request.psn + request.body.psns(channel.mtu); }
};

/// A packet and its QP. A list of these gives the order of the whole replay.
struct QpPacketRef {
    const QpTrace* qp = nullptr;
    const QpPacket* packet = nullptr;

    /// A packet that a stage has generated does not know its client, but its connection does.
    Party party() const {
        const bool is_connected = qp->summary != nullptr && qp->channel.service != Service::ud;
        return {is_connected ? qp->channel.client : packet->party.client, packet->party.group};
    }

    bool starts_stretch() const { return packet == &qp->packets.front(); }
    bool ends_stretch() const { return packet == &qp->packets.back(); }
};

inline constexpr std::string_view sent_in_psn_order =
    "sent in PSN order: the trace has these packets out of order, and the peer accepted them without a NAK";

/// The remark for a packet that is not replayed. Throws if the capture cut off part of its headers.
std::optional<std::string_view> why_left_out(const TracePacket& packet, std::optional<Service> of_connection,
                                             PeerKind peer);

/// A SEND gets NAK 0x61 if it is too large for the path MTU or for the receive buffer. Linux sends 0x63 in the second
/// case, so for a real device this lowers the path MTU to get the recorded NAK.
void explain_nak_by_path_mtu(QpTrace& qp, Remarks& remarks);

/// Gives the target's QP the ordering that the peer showed, unless our packets are to be sent in order.
void choose_ordering(QpTrace& qp, const Trace& trace, const PlanOptions& options);

/// For a packet of ours that the target must keep until its turn.
void note_early_packet(QpTrace& qp, const QpPacket& packet, Remarks& remarks);

/// Reordering without any NAK means that the receiver accepted packets in any order, or that only the capture reordered
/// them. The target sends its own packets in order, and may need ours in order too.
void undo_harmless_reordering(QpTrace& qp, Remarks& remarks);

/// Names what the peer did that a conforming target does not do. Throws if no target could even try it.
void remark_on_peers_faults(const QpTrace& qp, const Trace& trace, Remarks& remarks);

/// Names a response that may belong to another connection than the one that the analysis has chosen for it.
void remark_on_doubtful_pairing(const QpTrace& qp, const Trace& trace, Remarks& remarks);

/// The target has one address, so it would reject an alternate path to another port of the peer.
void drop_alternate_path(QpTrace& qp, Remarks& remarks);

/// Generates the packets that the capture missed. Their size in bytes is taken from `budget`.
void fill_gaps(QpTrace& qp, const Trace& trace, std::size_t& budget, Remarks& remarks);

/// A capture may show a response before its request, or data before the RTU that the data had to wait for.
void put_in_causal_order(QpTrace& qp);

/// Adds ACKs where the peer had more packets in flight than Linux rxe allows.
void add_acks_for_rxe(QpTrace& qp, Remarks& remarks);

/// Runs the stages from choose_ordering() on.
void prepare_packets(QpTrace& qp, const Trace& trace, const PlanOptions& options, std::size_t& budget,
                     Remarks& remarks);

}  // namespace rdmascope::replay
