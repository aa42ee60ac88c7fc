// The PSN sequences of a conversation: their packet size, where they start, and their order.

#include <functional>
#include <limits>

#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

constexpr RelativePsn never = std::numeric_limits<RelativePsn>::max();

bool is_in_sequence(const QpPacket& turn, bool of_ours) {
    return turn.is_data() && turn.in_our_sequence() == of_ours;
}

/// A CM message states the first PSN that its sender expects to receive.
std::optional<Psn> agreed_start(const QpTrace& conversation, bool of_ours) {
    for (const CmKind kind : {CmKind::req, CmKind::rep}) {
        const QpPacket* turn = conversation.find_cm(kind, !of_ours);
        const auto message = turn != nullptr ? turn->body().cm() : std::nullopt;
        if (message) return kind == CmKind::req ? message->get(CmReq::starting_psn) : message->get(CmRep::starting_psn);
    }
    return std::nullopt;
}

/// The index counts from the first PSN that the analysis saw, which need not be the agreed one.
void count_from(std::optional<Psn> start, QpTrace& conversation, bool of_ours) {
    std::optional<RelativePsn> shift;
    for (QpPacket& turn : conversation.turns) {
        if (!is_in_sequence(turn, of_ours)) continue;
        if (!shift) shift = start ? turn.body().headers().psn - *start - turn.packet->psn : 0;
        turn.psn = turn.packet->psn + *shift;
    }
}

/// The first message that the capture holds from its start, or an earlier PSN that the responder complains of.
RelativePsn first_playable(const QpTrace& conversation, bool of_ours) {
    RelativePsn first_request = never;
    RelativePsn first_message = never;
    RelativePsn first_complaint = never;
    for (const QpPacket& turn : conversation.turns) {
        if (!is_in_sequence(turn, of_ours)) continue;
        if (turn.role == Role::request) first_request = std::min(first_request, turn.psn);
        if (turn.role == Role::request && turn.opcode().starts_message())
            first_message = std::min(first_message, turn.psn);
        if (turn.is_answer(Answer::sequence_nak) || turn.is_answer(Answer::fatal_nak))
            first_complaint = std::min(first_complaint, turn.psn);
    }
    return of_ours && first_request != never ? std::min(first_message, first_complaint) : first_message;
}

void number_sequence(QpTrace& conversation, bool of_ours, Remarks& remarks) {
    const auto start = agreed_start(conversation, of_ours);
    count_from(start, conversation, of_ours);
    if (start) return;

    const RelativePsn first = first_playable(conversation, of_ours);
    std::erase_if(conversation.turns, [&](const QpPacket& turn) {
        const bool is_early = is_in_sequence(turn, of_ours) && turn.psn < first;
        if (is_early)
            remarks.add("left out: part of a message whose start is not in the capture, or an answer to one",
                        turn.frame());
        return is_early;
    });
    for (QpPacket& turn : conversation.turns) {
        if (!is_in_sequence(turn, of_ours)) continue;
        turn.psn -= first;
        (of_ours ? conversation.channel.our_start : conversation.channel.peer_start) =
            turn.body().headers().psn - turn.psn;
    }
}

/// The recorded receiver took packets in any order, or only the capture reordered them. A target may need them in
/// order.
void undo_harmless_reordering(QpTrace& conversation, Remarks& remarks) {
    const ConnectionSummary* summary = conversation.summary;
    if (summary == nullptr ||
        summary->figures.naks() + summary->ends[0].retransmissions + summary->ends[1].retransmissions > 0 ||
        summary->ends[0].reordering.packets + summary->ends[1].reordering.packets == 0)
        return;
    for (const auto& [role, sender] :
         {std::pair{Role::request, ours}, {Role::response, peers}, {Role::request, peers}, {Role::response, ours}}) {
        std::vector<QpPacket> sorted;
        std::ranges::copy_if(conversation.turns, std::back_inserter(sorted),
                             [&](const QpPacket& turn) { return turn.is(role, sender); });
        std::ranges::stable_sort(sorted, {}, &QpPacket::psn);
        for (auto next = sorted.begin(); QpPacket& turn : conversation.turns) {
            if (!turn.is(role, sender)) continue;
            if (next->packet != turn.packet && sender == ours)
                remarks.add("sent in PSN order: the trace has these packets out of order, and no NAK for that",
                            turn.frame());
            next->place = turn.place;
            turn = *next++;
        }
    }
}

void hold_early_responses(QpTrace& conversation, bool of_ours) {
    if (std::ranges::none_of(conversation.turns,
                             [&](const QpPacket& turn) { return turn.is(Role::response, !of_ours); }))
        return;
    std::vector<QpPacket> ordered;
    ordered.reserve(conversation.turns.size());
    std::multimap<RelativePsn, QpPacket> held;
    RelativePsn requested = 0;
    const auto release_before = [&](RelativePsn end) {
        while (!held.empty() && held.begin()->first < end) ordered.push_back(held.extract(held.begin()).mapped());
    };
    for (const QpPacket& turn : conversation.turns) {
        if (is_in_sequence(turn, of_ours) && turn.role == Role::response && turn.psn >= requested) {
            held.emplace(turn.psn, turn);
            continue;
        }
        ordered.push_back(turn);
        if (turn.is(Role::request, of_ours)) release_before(requested = std::max(requested, conversation.end_of(turn)));
    }
    release_before(never);
    conversation.turns = std::move(ordered);
}

/// The peer's QP takes nothing until it has our REP, and its RTU says that it has.
void await_rtu_after_our_rep(QpTrace& conversation) {
    std::vector<QpPacket>& turns = conversation.turns;
    const auto rep = std::ranges::find_if(turns, [](const QpPacket& turn) { return turn.is_cm(CmKind::rep); });
    const auto first_data = std::find_if(rep, turns.end(), [](const QpPacket& turn) { return turn.is_data(); });
    if (first_data == turns.end() || !rep->is_ours) return;
    const auto rtu = std::find_if(rep, turns.end(), [](const QpPacket& turn) { return turn.is_cm(CmKind::rtu); });
    if (rtu == turns.end()) {
        const Mad mad = build_cm(CmKind::rtu, {}, {}, {});
        const TracePacket& made_up =
            conversation.made_up.emplace_back(TracePacket{.frame = rep->frame(),
                                                          .time = rep->packet->time,
                                                          .body = Body{build_transport(rep->body().headers(), mad)},
                                                          .captured = SIZE_MAX});
        turns.insert(first_data, QpPacket{made_up, rep->place, Role::cm});
    } else if (rtu > first_data) {
        std::rotate(first_data, rtu, rtu + 1);
    }
}

}  // namespace

void choose_path_mtu(QpTrace& conversation, std::optional<PathMtu> stated) {
    std::optional<PathMtu> shown;  // by the peer, whose path MTU may not be ours
    std::size_t largest = bytes_in(conversation.mtu);
    const bool was_refused = conversation.summary != nullptr && conversation.summary->figures.fatal_naks > 0;
    for (const QpPacket& turn : conversation.turns) {
        const std::size_t size = turn.role == Role::cm || turn.role == Role::mad ? 0 : turn.body().payload().size();
        if (!turn.is_ours && !turn.opcode().ends_message() && !shown) shown = mtu_of_exactly(size);
        if (!turn.is_ours || !was_refused) largest = std::max(largest, size);
    }
    const auto tracked = conversation.summary != nullptr ? conversation.summary->path_mtu : std::nullopt;
    const PathMtu fitting = smallest_mtu_holding(largest).value_or(PathMtu::mtu4096);
    conversation.mtu = stated.value_or(shown.value_or(tracked.value_or(fitting)));
}

void number_packets(QpTrace& conversation, Remarks& remarks) {
    if (conversation.channel.service == Service::ud) {
        RelativePsn count = 0;
        for (QpPacket& turn : conversation.turns) turn.psn = turn.is(Role::request, peers) ? count++ : 0;
        return;
    }
    number_sequence(conversation, ours, remarks);
    number_sequence(conversation, peers, remarks);
    undo_harmless_reordering(conversation, remarks);
}

void put_in_causal_order(QpTrace& conversation) {
    hold_early_responses(conversation, ours);
    hold_early_responses(conversation, peers);

    std::vector<QpPacket>& turns = conversation.turns;
    const auto is_goodbye = [](const QpPacket& turn) { return turn.is_cm(CmKind::dreq) || turn.is_cm(CmKind::drep); };
    const auto rep = std::ranges::find_if(
        turns, [](const QpPacket& turn) { return turn.is_cm(CmKind::rep) || turn.is_cm(CmKind::sidr_rep); });
    if (rep != turns.end())
        std::stable_partition(turns.begin(), rep + 1, [](const QpPacket& turn) { return turn.role == Role::cm; });
    const auto req = std::ranges::find_if(
        turns, [](const QpPacket& turn) { return turn.is_cm(CmKind::req) || turn.is_cm(CmKind::sidr_req); });
    if (req != turns.end()) std::rotate(turns.begin(), req, req + 1);
    await_rtu_after_our_rep(conversation);

    // A real QP works on for a moment after a DREQ. The endpoint's stops at once.
    const auto last_data = std::find_if(turns.rbegin(), turns.rend(),
                                        [](const QpPacket& turn) { return turn.role != Role::cm && !turn.is_ours; });
    std::stable_partition(turns.begin(), last_data.base(), std::not_fn(is_goodbye));
}

}  // namespace rdmascope::replay
