// What a real stack needs, beyond the trace, to do as the recorded one did.

#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

/// Linux rxe stops at 128 packets without an ACK. NICs go on for thousands.
constexpr RelativePsn widest_window = 120;

/// For each turn, the lowest PSN that the peer sends a request with from there on.
std::vector<RelativePsn> lowest_to_come(const std::vector<QpPacket>& turns) {
    std::vector<RelativePsn> lowest(turns.size() + 1, INT64_MAX);
    for (std::size_t at = turns.size(); at-- > 0;)
        lowest[at] = turns[at].is(Role::request, peers) ? std::min(lowest[at + 1], turns[at].psn) : lowest[at + 1];
    return lowest;
}

QpPacket make_ack(QpTrace& conversation, const QpPacket& request, const Headers& latest_response) {
    const Headers headers{.opcode = find_opcode(Service::rc, Operation::acknowledge).value_or(Opcode{}),
                          .pkey = request.body().headers().pkey,
                          .dest_qp = latest_response.dest_qp,
                          .syndrome = Syndrome::ack_without_credits,
                          .msn = latest_response.msn};
    const TracePacket& packet =
        conversation.made_up.emplace_back(TracePacket{.frame = request.frame(),
                                                      .time = request.packet->time,
                                                      .is_ours = true,
                                                      .body = Body{build_transport(headers, {})},
                                                      .captured = SIZE_MAX});
    return {packet, request.place, Role::response, request.psn};
}

}  // namespace

void explain_nak_by_path_mtu(QpTrace& conversation, Remarks& remarks) {
    const std::vector<QpPacket>& turns = conversation.turns;
    const auto nak =
        std::ranges::find_if(turns, [](const QpPacket& turn) { return turn.is_answer(Answer::fatal_nak); });
    if (conversation.channel.uses_cm || nak == turns.end() || nak->is_ours ||
        without_reserved_bit(nak->body().headers().syndrome) != Syndrome::invalid_request)
        return;
    const auto refused = std::find_if(turns.begin(), nak, [&](const QpPacket& turn) {
        return turn.is(Role::request, ours) && turn.body().headers().psn == nak->body().headers().psn;
    });
    if (refused == nak || refused->packet->is_malformed || !refused->opcode().starts_message()) return;

    const std::size_t half = bytes_in(conversation.mtu) / 2;
    const std::size_t size = refused->body().payload().size();
    const bool rules_it_out =
        std::any_of(turns.begin(), refused, [&](const QpPacket& turn) { return turn.body().payload().size() > half; });
    if (rules_it_out || conversation.mtu == PathMtu::mtu256 || size <= half || size > 2 * half ||
        refused->opcode().operation != Operation::send)
        return;
    conversation.mtu = smallest_mtu_holding(half).value_or(PathMtu::mtu256);
    remarks.add(
        "the peer refused this SEND, so its path MTU is made too small; --path-mtu tests the other cause, a short "
        "receive",
        refused->frame());
}

void keep_window_open(QpTrace& conversation, Remarks& remarks) {
    if (conversation.channel.service != Service::rc) return;
    const std::vector<QpPacket> recorded = std::exchange(conversation.turns, {});
    const std::vector<RelativePsn> lowest = lowest_to_come(recorded);
    Headers latest_response{.dest_qp = conversation.channel.peer_qp};
    RelativePsn acknowledged = 0;
    RelativePsn fetches_end = 0;
    for (std::size_t at = 0; at < recorded.size(); ++at) {
        const QpPacket& turn = conversation.turns.emplace_back(recorded[at]);
        if (turn.is(Role::response, ours)) {
            acknowledged = std::max(acknowledged, turn.acknowledges_before());
            latest_response = turn.body().headers();
        }
        if (!turn.is(Role::request, peers)) continue;
        if (response_to(turn.opcode().operation) != Operation::acknowledge) fetches_end = conversation.end_of(turn);

        // An ACK must not overtake a READ's response, or spare the peer a resend that the trace has.
        if (turn.psn - acknowledged < widest_window || fetches_end > acknowledged || lowest[at + 1] <= turn.psn)
            continue;
        acknowledged = turn.psn + 1;
        remarks.add("made up: ACKs, where the recorded peer had more packets in flight than Linux rxe allows",
                    turn.frame());
        conversation.turns.push_back(make_ack(conversation, recorded[at], latest_response));
    }
}

}  // namespace rdmascope::replay
