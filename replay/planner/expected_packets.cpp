// Which packets a replay sends and which it waits for. The index says which of them were lost.

#include "engine/base/interval_set.hpp"
#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::string_view lost = "withheld: the trace shows that it was lost on its way";

/// A request this much slower than the slowest answer would have had its own by now.
constexpr int patience_in_answers = 4;

bool is_sound(const QpPacket& turn) {
    return !turn.packet->faults.any() && !turn.packet->is_malformed;
}

/// A packet with a fault is sent: it is lost again by itself.
void withhold(QpPacket& turn, Remarks& remarks) {
    if (turn.is_withheld || !is_sound(turn)) return;
    turn.is_withheld = true;
    remarks.add(lost, turn.frame());
}

/// The PSN behind the last that the peer answered, with a NAK that ends the connection or otherwise.
RelativePsn answered_end(const QpTrace& conversation) {
    RelativePsn end = 0;
    for (const QpPacket& turn : conversation.turns) {
        if (turn.is(Role::response, peers))
            end = std::max(end, turn.is_answer(Answer::fatal_nak) ? turn.psn + 1 : turn.acknowledges_before());
    }
    return end;
}

/// A request that timed out and was acknowledged in the end may have arrived, so it is sent.
void withhold_lost_requests(QpTrace& conversation, RelativePsn answered, Remarks& remarks) {
    const bool peer_was_heard =
        std::ranges::any_of(conversation.turns, [](const QpPacket& turn) { return !turn.is_ours; });
    for (QpPacket& turn : conversation.turns) {
        const Fate fate = turn.is(Role::request, ours) ? turn.packet->fate : Fate::unknown;
        if (fate == Fate::lost || fate == Fate::overtaken ||
            (fate == Fate::timed_out && turn.psn >= answered && peer_was_heard))
            withhold(turn, remarks);
    }
}

void excuse_naks_after_rnr_naks(QpTrace& conversation, Remarks& remarks) {
    std::optional<RelativePsn> not_ready_at;
    for (QpPacket& turn : conversation.turns) {
        if (!turn.is(Role::response, peers)) continue;
        turn.is_optional = turn.is_answer(Answer::sequence_nak) && not_ready_at == turn.psn;
        if (turn.is_optional) {
            remarks.add(
                "not awaited: Linux follows an RNR NAK with a sequence NAK, and a conforming responder does not",
                turn.frame());
        } else {
            not_ready_at = turn.is_answer(Answer::rnr_nak) ? std::optional{turn.psn} : std::nullopt;
        }
    }
}

/// Follows the peer's expected PSN, to find the copy of each request that it acts on. Returns where it ends.
RelativePsn mark_taken_requests(QpTrace& conversation, RelativePsn answered) {
    std::map<RelativePsn, int> rnr_naks;
    std::optional<RelativePsn> refused;
    for (const QpPacket& turn : conversation.turns) {
        if (turn.is(Role::response, peers) && turn.is_answer(Answer::rnr_nak)) ++rnr_naks[turn.psn];
        if (turn.is(Role::response, peers) && turn.is_answer(Answer::fatal_nak)) refused = turn.psn;
    }
    RelativePsn expected = 0;
    for (QpPacket& turn : conversation.turns) {
        if (!turn.is(Role::request, ours) || turn.is_withheld || turn.psn != expected || turn.packet->faults.any())
            continue;
        if (turn.packet->is_malformed && turn.psn >= answered) continue;
        if (const auto nak = rnr_naks.find(turn.psn); nak != rnr_naks.end() && nak->second-- > 0) continue;
        turn.is_taken = true;
        if (turn.psn == refused) return answered;
        expected = conversation.end_of(turn);
    }
    return expected;
}

/// Silence is no evidence if the capture or the connection ended before an answer was due.
bool ends_too_soon(const QpTrace& conversation, const Trace& trace, RelativePsn answered) {
    const auto waiting = std::ranges::find_if(conversation.turns, [&](const QpPacket& turn) {
        const bool wants_answer =
            turn.body().headers().ack_request || response_to(turn.opcode().operation) != Operation::acknowledge;
        return turn.is_taken && wants_answer && conversation.end_of(turn) > answered;
    });
    if (waiting == conversation.turns.end()) return true;
    const QpPacket* goodbye = conversation.find_cm(CmKind::dreq);
    // Nor is it if the sender closed the connection without a retry, or if the capture is known to lose packets.
    if (is_sound(*waiting) && (goodbye != nullptr || trace.loses_packets)) return true;
    const Time end = goodbye != nullptr ? goodbye->packet->time : trace.end;
    return trace.slowest_answer &&
           end - waiting->packet->time <= multiplied(*trace.slowest_answer, patience_in_answers);
}

/// A responder owes an ACK only where one was asked for, and a repeated answer only to a repeated request.
void choose_responses_to_await(QpTrace& conversation) {
    std::set<RelativePsn> asked;
    std::map<RelativePsn, int> sends;
    std::map<std::pair<RelativePsn, Answer>, int> answers;
    for (QpPacket& turn : conversation.turns) {
        if (turn.is(Role::request, ours) && !turn.is_withheld) {
            ++sends[turn.psn];
            if (turn.body().headers().ack_request) asked.insert(asked.end(), turn.psn);
        }
        if (!turn.is(Role::response, peers)) continue;
        if (turn.opcode().operation == Operation::acknowledge && turn.is_answer(Answer::ack)) {
            const auto later =
                !asked.empty() && *asked.rbegin() <= turn.psn ? asked.end() : asked.upper_bound(turn.psn);
            turn.is_withheld = later == asked.begin();
            if (!turn.is_withheld) turn.psn = *std::prev(later);
            continue;
        }
        const bool is_owed_again =
            turn.is_answer(Answer::rnr_nak) || turn.opcode().operation == Operation::atomic_acknowledge;
        turn.is_withheld = ++answers[{turn.psn, turn.answer}] > std::max(1, is_owed_again ? sends[turn.psn] : 1);
    }
}

/// The peer answered PSN `missing` or later, and never took that PSN from the packets that we have.
void drop_answers_to_missing_requests(QpTrace& conversation, RelativePsn missing, Remarks& remarks) {
    const auto is_at_or_after = [&](const QpPacket& turn, Role role, bool sender) {
        return turn.is(role, sender) && turn.psn >= missing;
    };
    const QpPacket* next_request = nullptr;
    for (const QpPacket& turn : conversation.turns) {
        if (!is_at_or_after(turn, Role::request, ours)) continue;
        if (turn.psn == missing && !is_sound(turn)) return;  // it took a faulty packet: the replay tests that
        if (next_request == nullptr && !turn.is_withheld) next_request = &turn;
    }
    if (next_request != nullptr)
        refuse(next_request->frame(), "the capture lost a packet before it, which the peer received");

    std::erase_if(conversation.turns, [&](const QpPacket& turn) {
        const bool is_cumulative = turn.opcode().operation == Operation::acknowledge && turn.is_answer(Answer::ack);
        if (!is_at_or_after(turn, Role::response, peers) || is_cumulative) return false;
        remarks.add("left out: an answer to a request that is not in the capture", turn.frame());
        return true;
    });
}

void decide_our_sequence(QpTrace& conversation, const Trace& trace, Remarks& remarks) {
    const RelativePsn answered = answered_end(conversation);
    withhold_lost_requests(conversation, answered, remarks);
    excuse_naks_after_rnr_naks(conversation, remarks);
    const RelativePsn taken = mark_taken_requests(conversation, answered);
    if (taken < answered) drop_answers_to_missing_requests(conversation, taken, remarks);
    conversation.channel.responses_end =
        ends_too_soon(conversation, trace, answered) ? std::max(taken, answered) : answered;
    choose_responses_to_await(conversation);
}

/// Where the peer starts sending again, our earlier answer did not arrive, and a later one waits for the resend.
void decide_peers_sequence(QpTrace& conversation, Remarks& remarks) {
    // For each turn, the highest PSN that a response of ours still to come is about.
    std::vector<RelativePsn> answered_later(conversation.turns.size() + 1, -1);
    for (std::size_t i = conversation.turns.size(); i-- > 0;) {
        const QpPacket& turn = conversation.turns[i];
        answered_later[i] = std::max(answered_later[i + 1], turn.is(Role::response, ours) ? turn.psn : -1);
    }

    std::vector<QpPacket*> unheard;
    bool has_answered = true;  // since the last retransmission that we wait for
    IntervalSet<RelativePsn> seen;
    for (std::size_t i = 0; i < conversation.turns.size(); ++i) {
        QpPacket& turn = conversation.turns[i];
        if (turn.is(Role::response, ours)) {
            has_answered = true;
            if (turn.packet->fate == Fate::lost || turn.packet->fate == Fate::late) unheard.push_back(&turn);
        }
        if (!turn.is(Role::request, peers)) continue;
        const bool is_answered_retry = turn.packet->starts_retry && answered_later[i] >= turn.psn;
        turn.is_withheld = seen.contains(turn.psn) && !(is_answered_retry && std::exchange(has_answered, false));
        seen.add(turn.psn, turn.psn + 1);
        if (!is_answered_retry) continue;
        for (QpPacket* response : std::exchange(unheard, {})) withhold(*response, remarks);
    }
}

/// A resend counts if it comes after the first response of ours that followed the copy before it.
void tie_resends_to_responses(QpTrace& conversation) {
    std::map<RelativePsn, std::uint32_t> responses_before;
    std::uint32_t responses = 0;
    for (QpPacket& turn : conversation.turns) {
        if (turn.is(Role::response, ours) && !turn.is_withheld) ++responses;
        if (!turn.is(Role::request, peers)) continue;
        const auto [before, is_first] = responses_before.try_emplace(turn.psn, responses);
        if (!is_first) turn.after_responses = std::min(responses, std::exchange(before->second, responses) + 1);
    }
}

/// The endpoint sends each CM message once, and whether two DREQs cross is a race. The capture may lack our DREQ.
void choose_cm_to_await(QpTrace& conversation) {
    const bool we_disconnect = conversation.find_cm(CmKind::dreq, ours) != nullptr;
    const bool goodbyes_cross = we_disconnect && conversation.find_cm(CmKind::dreq, peers) != nullptr;
    std::set<CmKind> seen;
    for (QpPacket& turn : conversation.turns) {
        const auto message = turn.is(Role::cm, peers) ? turn.body().cm() : std::nullopt;
        if (!message) continue;
        turn.is_withheld = !seen.insert(message->kind).second || message->kind == CmKind::mra;
        turn.is_optional = (goodbyes_cross && message->kind == CmKind::dreq) ||
                           (message->kind == CmKind::drep && (goodbyes_cross || !we_disconnect));
    }
}

/// The peer's own timer decides what it sends again.
void choose_mads_to_await(QpTrace& conversation) {
    std::set<std::int64_t> seen;
    for (QpPacket& turn : conversation.turns) {
        if (turn.is(Role::mad, peers)) turn.is_withheld = !seen.insert(place_in_transaction(turn.body())).second;
    }
}

}  // namespace

void decide_fates(QpTrace& conversation, const Trace& trace, Remarks& remarks) {
    choose_cm_to_await(conversation);
    choose_mads_to_await(conversation);
    if (conversation.channel.service != Service::rc) {
        for (QpPacket& turn : conversation.turns) turn.is_taken = turn.is(Role::request, ours);
        return;
    }
    decide_our_sequence(conversation, trace, remarks);
    decide_peers_sequence(conversation, remarks);
    tie_resends_to_responses(conversation);
}

}  // namespace rdmascope::replay
