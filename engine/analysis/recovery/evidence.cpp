#include "engine/analysis/recovery/evidence.hpp"

namespace rdmascope {
namespace {

LossEvidence evidence_about(RelativePsn psn, const Scoreboard& board) {
    const Request* newest = board.in_flight().newest();
    return {.psn = psn,
            .highest_request = newest != nullptr ? newest->psn : psn,
            .round_trip = board.round_trip(),
            .is_acknowledged = board.is_acknowledged(psn)};
}

/// A responder sends one NAK for a gap, and that NAK may pass the capture point after the requester's timer has filled
/// the gap. So if the first transmission is missing, a NAK is about that one, unless the responder was waiting for
/// another PSN at the time. Nor is a NAK about the retransmission if it comes before the packet after that
/// can have arrived.
bool is_about_missing_first_transmission(const Response& nak, const Request& request, const Scoreboard& board,
                                         FrameNumber previous_nak) {
    if (!request.is_retransmission || request.passed_before()) return false;
    const Request* after = board.in_flight().first_from(request.psn + 1);
    const bool was_gap_shown = after != nullptr && after->first_sent.frame < request.frame;
    const Request* next = after != nullptr && after->frame > request.frame ? after : &request;
    return (was_gap_shown && previous_nak < after->first_sent.frame) || nak.time - next->time < board.round_trip();
}

/// A retry has gone past the request without it. Under go-back-N its retransmission is missing, and under selective
/// repeat none was due. A go-back-N responder sends the NAK only when a packet from after the retry has arrived.
std::optional<RequestSeen> seen_in_retry(const Response& nak, const Request& request, const Scoreboard& board,
                                         const RecoveryHistory& history) {
    const Retry& retry = history.latest_retry;
    if (history.style == RecoveryStyle::selective_repeat || request.frame >= retry.began.frame ||
        request.psn >= board.latest_request())
        return std::nullopt;
    if (history.latest_doubtful_copy > request.frame) return RequestSeen::in_doubt;
    if (request.psn < retry.last_psn || history.style == RecoveryStyle::go_back_n) return RequestSeen::missing;
    const bool is_too_soon = !retry.went_on_at || nak.time - *retry.went_on_at < board.round_trip() / 2;
    return is_too_soon ? std::nullopt : std::optional{RequestSeen::in_doubt};
}

RequestSeen request_at_nak(const Response& nak, const Request* request, const Scoreboard& board,
                           const RecoveryHistory& history) {
    const PsnSequence& psns = board.psns();
    if (psns.psns_seen() == 0) return RequestSeen::not_captured;
    if (request == nullptr) {
        const Request* oldest = board.in_flight().oldest();
        const bool is_forgotten =
            !psns.lacks(nak.psn) && !psns.is_guess(nak.psn) && (oldest == nullptr || oldest->psn > nak.psn);
        return is_forgotten ? RequestSeen::passed : RequestSeen::missing;
    }
    // Among retransmissions, one that seems overtaken may also belong to a second retry.
    if (request->was_overtaken) {
        const bool may_be_in_retry = request->is_retransmission || history.latest_doubtful_copy > request->frame;
        return may_be_in_retry ? RequestSeen::in_doubt : RequestSeen::overtaken;
    }
    if (request->first_sent.frame > nak.frame ||
        is_about_missing_first_transmission(nak, *request, board, history.latest_nak))
        return RequestSeen::missing;
    // A selective responder asks for one missing PSN after the other, so it may still mean the first transmission.
    if (request->is_retransmission && !request->passed_before() && history.style != RecoveryStyle::go_back_n)
        return RequestSeen::in_doubt;
    if (request->passed_before() && nak.time - request->time < board.round_trip() * 7 / 8) return RequestSeen::in_doubt;
    return seen_in_retry(nak, *request, board, history)
        .value_or(request->is_faulty() ? RequestSeen::faulty : RequestSeen::passed);
}

/// The packet after a gap shows when the missing one was sent.
Moment when_gap_passed(const Retry& retry, const Scoreboard& board) {
    const Request* after = board.in_flight().first_from(retry.first_psn + 1);
    while (after != nullptr && after->frame >= retry.began.frame) after = board.in_flight().first_from(after->psn + 1);
    return after != nullptr ? after->moment() : retry.began;
}

/// A later response shows that a first transmission has arrived. The responder does not miss a duplicate, so only one
/// of its own responses shows that a retransmission has.
bool request_has_arrived(const RdAtomic& rd_atomic, RelativePsn psn, const Scoreboard& board,
                         std::optional<PathMtu> mtu) {
    const RelativePsn last = rd_atomic.request.end(mtu) - 1;
    return !rd_atomic.was_retransmitted() || board.rd_atomics().has_response(last) ||
           (psn > rd_atomic.latest_psn && board.rd_atomics().has_response(psn - 1));
}

/// The latest response may have been a NAK, or the retry may have begun with an earlier READ that the capture lacks.
bool may_lack_other_response(RelativePsn psn, RelativePsn heard_end, const Scoreboard& board,
                             std::optional<PathMtu> mtu) {
    return (board.is_latest_response_cut() && heard_end >= psn) ||
           (board.is_acknowledged(psn) && board.rd_atomics().lacks_response_before(psn, mtu));
}

/// A requester that times out waits for a response, so it has sent a packet that asks for one.
bool lacks_end_of_message(const Scoreboard& board) {
    const Request* newest = board.in_flight().newest();
    return newest != nullptr && !board.awaits_response() && !info(newest->opcode).ends_message();
}

}  // namespace

LossEvidence evidence_at_nak(const Response& nak, const Scoreboard& board, const RecoveryHistory& history) {
    LossEvidence evidence = evidence_about(nak.psn, board);
    evidence.trigger = nak.answer() == Answer::rnr_nak ? Trigger::rnr_nak : Trigger::sequence_nak;
    const Request* nearest = board.in_flight().first_from(nak.psn);
    const Request* request = board.in_flight().find(nak.psn);
    evidence.sent = nearest != nullptr && nearest->frame < nak.frame ? nearest->moment() : nak.moment();
    evidence.transmission = request != nullptr ? request->frame : 0;
    evidence.is_rd_atomic = request != nullptr && request->is_rd_atomic();
    evidence.request = request_at_nak(nak, request, board, history);
    if (evidence.is_acknowledged) evidence.response = ResponseSeen::passed;
    return evidence;
}

LossEvidence evidence_at_retry(const Retry& retry, const Scoreboard& board, std::optional<PathMtu> mtu,
                               bool has_other_direction, FrameNumber previous) {
    const RelativePsn psn = retry.first_psn;
    const Request* request = board.in_flight().find(psn);
    const RdAtomic* rd_atomic = board.rd_atomics().find(psn, mtu);
    // A requester that goes back waits for new responses, whatever it was told before.
    const RelativePsn heard_end = board.latest_response().frame > previous ? board.latest_response_end() : INT64_MIN;

    LossEvidence evidence = evidence_about(psn, board);
    evidence.is_rd_atomic = rd_atomic != nullptr;
    evidence.follows_rd_atomic = board.rd_atomics().find(psn - 1, mtu) != nullptr;
    evidence.trigger = evidence.is_rd_atomic && heard_end > psn + 1 ? Trigger::implied_nak : Trigger::timer;

    if (retry.began_in_gap) {
        evidence.request = RequestSeen::missing;
        evidence.sent = when_gap_passed(retry, board);
    } else if (rd_atomic != nullptr || request != nullptr) {
        evidence.sent = rd_atomic != nullptr ? rd_atomic->latest_sent : request->moment();
        evidence.transmission = evidence.sent.frame;
    } else {
        evidence.sent = board.has_responses() ? board.latest_progress() : retry.began;
    }
    if (!retry.began_in_gap && request != nullptr && request->is_faulty()) {
        evidence.request = RequestSeen::faulty;
    } else if (!retry.began_in_gap && !evidence.is_rd_atomic && lacks_end_of_message(board)) {
        evidence.request = RequestSeen::tail_missing;
    }

    if (!has_other_direction) {
        evidence.response = ResponseSeen::not_captured;
        // NOLINTNEXTLINE(*-branch-clone): other evidence leaves the same doubt below.
    } else if (may_lack_other_response(psn, heard_end, board, mtu)) {
        evidence.response = ResponseSeen::in_doubt;
    } else if (evidence.is_rd_atomic ? board.rd_atomics().has_response(psn) : heard_end > psn) {
        const bool is_overtaken = rd_atomic != nullptr && rd_atomic->is_response_overtaken;
        evidence.response = is_overtaken ? ResponseSeen::overtaken : ResponseSeen::passed;
    } else if (rd_atomic != nullptr && rd_atomic->latest_sent.frame < previous) {
        evidence.request = evidence.request == RequestSeen::passed ? RequestSeen::in_doubt : evidence.request;
    } else if (rd_atomic != nullptr && heard_end > psn && request_has_arrived(*rd_atomic, psn, board, mtu)) {
        evidence.response = ResponseSeen::skipped;
    } else if (evidence.follows_rd_atomic && retry.began.time - evidence.sent.time < tap_jitter) {
        evidence.response = ResponseSeen::in_doubt;  // no timer is that short
    }
    return evidence;
}

}  // namespace rdmascope
