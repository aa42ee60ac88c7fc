// The packets of one channel, on their way from a trace to a plan. Each stage that is declared here
// learns more about them; planner.cpp runs the stages in this order.
#pragma once

#include <list>

#include "replay/plan/plan.hpp"
#include "replay/plan/remarks.hpp"
#include "replay/planner/trace.hpp"

namespace rdmascope::replay {

/// `stray` packets take no part in a sequence: CNPs, and those that a receiver cannot tie to the QP.
enum class Role : std::uint8_t { request, response, cm, mad, stray };

struct QpPacket {
    QpPacket(const TracePacket& of, std::uint32_t at, Role as, RelativePsn number = 0)
        : packet{&of},
          psn{number},
          place{at},
          role{as},
          is_ours{of.is_ours},
          code{of.body.opcode().code},
          answer{of.body.answer()} {}

    const TracePacket* packet;
    RelativePsn psn;
    std::uint32_t place;  ///< of its packet in the trace, or of the one that it was made up beside
    std::uint32_t after_responses = 0;
    Role role;
    bool is_withheld = false;  ///< ours: it was lost on its way. The peer's: the plan does not wait for it
    bool is_optional = false;
    bool is_taken = false;  ///< our request: this is the copy that the peer acts on

    // These are the packet's. Most passes ask for no more, and a conversation's packets lie far apart.
    bool is_ours;
    Opcode code;
    Answer answer;

    const Body& body() const { return packet->body; }
    const OpcodeInfo& opcode() const { return info(code); }
    FrameNumber frame() const { return packet->frame; }
    bool is(Role wanted, bool ours) const { return role == wanted && is_ours == ours; }
    bool is_data() const { return role == Role::request || role == Role::response; }
    bool is_answer(Answer wanted) const { return role == Role::response && answer == wanted; }
    bool is_cm(CmKind kind) const { return role == Role::cm && body().cm().value_or(CmMessage{}).kind == kind; }

    /// For a request or response: whether the PSN is of the sequence that we send requests in.
    bool in_our_sequence() const { return (role == Role::request) == is_ours; }

    /// For a response: every PSN before this one has arrived.
    RelativePsn acknowledges_before() const { return is_answer(Answer::ack) ? psn + 1 : psn; }
};

inline constexpr bool ours = true;
inline constexpr bool peers = false;

struct QpTrace {
    ChannelId id{};
    Channel channel;
    std::vector<QpPacket> turns;
    std::list<TracePacket> made_up;  ///< for turns that the capture lost
    const ConnectionSummary* summary = nullptr;
    PathMtu mtu = PathMtu::mtu1024;

    /// Null without CM.
    const QpPacket* req() const { return find_cm(CmKind::req); }

    const QpPacket* find_cm(CmKind kind, std::optional<bool> is_ours = {}) const {
        const auto found = std::ranges::find_if(
            turns, [&](const QpPacket& turn) { return turn.is_cm(kind) && is_ours != !turn.is_ours; });
        return found == turns.end() ? nullptr : &*found;
    }

    /// The PSN behind the last that a request takes up.
    RelativePsn end_of(const QpPacket& request) const {
        return request.psn +
               (request.opcode().operation == Operation::read ? packets_in(request.body().headers().length, mtu) : 1);
    }
};

inline std::size_t turns_in(std::span<const QpTrace> conversations) {
    std::size_t turns = 0;
    for (const QpTrace& conversation : conversations) turns += conversation.turns.size();
    return turns;
}

/// Sorts the packets into channels, and leaves out those that the endpoint has no part in.
std::vector<QpTrace> split_into_conversations(const Trace& trace, PeerKind peer, Remarks& remarks);

void choose_path_mtu(QpTrace& conversation, std::optional<PathMtu> stated);

/// A SEND draws NAK 0x61 if the path MTU or the receive is too small for it. Linux answers the second with 0x63.
void explain_nak_by_path_mtu(QpTrace& conversation, Remarks& remarks);

/// Makes PSNs relative, and drops what belongs to the time before the capture.
void number_packets(QpTrace& conversation, Remarks& remarks);

/// Makes up what the capture lost in mid-stream, within an allowance of memory.
void fill_gaps(QpTrace& conversation, const Trace& trace, std::size_t& allowance, Remarks& remarks);

/// A tap may record an answer before its question, and data before the RTU that it had to wait for.
void put_in_causal_order(QpTrace& conversation);

/// Adds ACKs where the recorded peer went far ahead of them.
void keep_window_open(QpTrace& conversation, Remarks& remarks);

/// Decides which of our packets to withhold, which the peer acts on, and which of its own to wait for.
void decide_fates(QpTrace& conversation, const Trace& trace, Remarks& remarks);

}  // namespace rdmascope::replay
