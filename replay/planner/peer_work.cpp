#include "replay/planner/peer_work.hpp"

#include "engine/wire/conformance.hpp"

namespace rdmascope::replay {
namespace {

/// One copy of each request, an undamaged one if there is any.
std::map<RelativePsn, const QpPacket*> best_copies(const QpTrace& conversation) {
    std::map<RelativePsn, const QpPacket*> copies;
    for (const QpPacket& turn : conversation.turns) {
        if (!turn.is(Role::request, peers)) continue;
        const QpPacket*& best = copies.try_emplace(copies.end(), turn.psn)->second;
        if (best == nullptr || (best->packet->faults.any() && !turn.packet->faults.any())) best = &turn;
    }
    return copies;
}

PeerSend start_message(const QpTrace& conversation, const QpPacket& turn) {
    const Headers& headers = turn.body().headers();
    const SendRequest request{.id = turn.frame(),
                              .operation = turn.opcode().operation,
                              .local = {.length = turn.opcode().is_atomic() ? atomic_size : headers.length},
                              .remote_address = headers.address,
                              .remote_key = headers.key,
                              .swap_or_add = headers.swap_or_add,
                              .compare = headers.compare,
                              .flush_selectivity = headers.flush_selectivity,
                              .flush_placement = headers.flush_placement,
                              .remote_qp = headers.dest_qp,
                              .qkey = headers.qkey};
    return {.psn = turn.psn, .command = {conversation.id, request}};
}

void add_packet(PostSend& send, const QpPacket& turn) {
    const Headers& headers = turn.body().headers();
    append(send.data, turn.body().payload());
    send.request.solicited = headers.solicited;
    if (turn.opcode().has<Immdt>()) send.request.immediate = headers.immediate;
    if (turn.opcode().has<Ieth>()) send.request.invalidate = headers.invalidate;
    if (send.request.operation == Operation::send)
        send.request.local.length = send.data.size() + (turn.opcode().ends_message() ? 0 : 1);
}

/// The PSN at which the peer refused a SEND in the way that a short receive makes it.
std::optional<RelativePsn> overflow_psn(const QpTrace& conversation) {
    for (const QpPacket& turn : conversation.turns) {
        if (!turn.is(Role::response, peers) || !turn.is_answer(Answer::fatal_nak)) continue;
        const Syndrome syndrome = without_reserved_bit(turn.body().headers().syndrome);
        // The specification asks for the first. Linux sends the second.
        const bool fits = syndrome == Syndrome::invalid_request || syndrome == Syndrome::remote_operational_error;
        if (fits) return turn.psn;
    }
    return std::nullopt;
}

/// A peer may take what the recorded one refused, and should then have room for it.
std::uint64_t largest_send(const QpTrace& conversation) {
    std::map<RelativePsn, const QpPacket*> packets;
    std::uint64_t largest = 0;
    for (const QpPacket& turn : conversation.turns) {
        if (!turn.is(Role::request, ours) || turn.opcode().operation != Operation::send) continue;
        largest = std::max<std::uint64_t>(largest, turn.body().payload().size());
        const QpPacket*& copy = packets.try_emplace(packets.end(), turn.psn, &turn)->second;
        if (turn.is_taken) copy = &turn;
    }
    for (std::uint64_t carried = 0; const auto& [psn, turn] : packets) {
        carried = (turn->opcode().starts_message() ? 0 : carried) + turn->body().payload().size();
        largest = std::max(largest, carried);
    }
    return largest;
}

}  // namespace

std::deque<PeerSend> peer_sends(const QpTrace& conversation, Remarks& remarks) {
    std::deque<PeerSend> sends;
    std::optional<Operation> open;
    RelativePsn next = 0;
    for (const auto& [psn, turn] : best_copies(conversation)) {
        if (psn < next) continue;  // a READ that resumes partway
        if (psn > next) refuse(turn->frame(), "the capture lost the packet that its sender sent before it");
        const bool is_unplayable = turn->packet->is_malformed && turn->opcode().service != Service::ud;
        if (is_unplayable || !may_follow(open, turn->opcode())) refuse_malformed(turn->frame());
        if (!open) sends.push_back(start_message(conversation, *turn));
        add_packet(sends.back().command, *turn);
        open = turn->opcode().ends_message() ? std::nullopt : std::optional{turn->opcode().operation};
        sends.back().end = next = conversation.end_of(*turn);
    }
    if (open) {
        PeerSend& last = sends.back();
        last.end =
            last.psn + packets_in(static_cast<std::uint32_t>(last.command.request.local.length), conversation.mtu);
        remarks.add("zeros complete a message of the peer's that the capture holds only the start of",
                    last.command.request.id);
    }
    return sends;
}

PeerReceives peer_receives(const QpTrace& conversation, std::optional<std::uint32_t> ud_receive_size,
                           Remarks& remarks) {
    const bool is_datagram = conversation.channel.service == Service::ud;
    const auto overflow = overflow_psn(conversation);
    const std::uint64_t largest = largest_send(conversation);
    PeerReceives receives{.usual_size = is_datagram ? ud_receive_size.value_or(largest + ud_slot_size) : largest};
    const QpPacket* current = nullptr;
    std::uint64_t carried = 0;
    for (const QpPacket& turn : conversation.turns) {
        if (!turn.is_taken) continue;
        if (turn.opcode().takes_receive()) {
            ++receives.count;
            current = &turn;
            carried = 0;
        }
        if (turn.opcode().operation != Operation::send) continue;
        carried += turn.body().payload().size();
        const bool is_sound = !turn.packet->is_malformed && turn.body().payload().size() <= bytes_in(conversation.mtu);
        if (turn.psn != overflow || !is_sound || carried == 0) continue;
        receives.refused = current;
        receives.refused_size = carried - 1;
    }
    if (receives.refused != nullptr) {
        remarks.add(
            "the peer refused this SEND, so its receive is made too small; a smaller --path-mtu tests the other cause",
            receives.refused->frame());
    }
    return receives;
}

}  // namespace rdmascope::replay
