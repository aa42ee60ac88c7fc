#include "engine/analysis/recovery/loss_rules.hpp"

#include <ranges>

namespace rdmascope {
namespace {

using State = RecoveryEpisode::State;

// The first cause. The functions of Linux that are named here are in drivers/infiniband/sw/rxe.

/// An RNR NAK says why it was sent: no receive was posted (check_resource in rxe_resp.c).
bool receiver_says_not_ready(const LossEvidence& it) {
    return it.trigger == Trigger::rnr_nak;
}

/// The responder has acknowledged the PSN that its NAK asks for, so the packet did arrive, after a later one. The same
/// holds if the capture point saw it pass late. A responder also drops the packets that have overtaken another
/// (check_psn in rxe_resp.c), and then asks for those.
bool nak_is_due_to_reordering(const LossEvidence& it) {
    return it.is_nak() && (it.is_acknowledged || it.request == RequestSeen::overtaken ||
                           (it.request == RequestSeen::passed && it.overtook_another));
}

/// Nothing shows where a packet was lost, unless the capture shows whether that packet passed.
bool request_cannot_be_traced(const LossEvidence& it) {
    return it.request == RequestSeen::not_captured || it.request == RequestSeen::in_doubt;
}

/// The requester sends PSNs in order, so one that is missing among later ones did not reach the capture point.
bool request_is_missing(const LossEvidence& it) {
    return it.request == RequestSeen::missing;
}

/// A receiver drops a packet with a wrong ICRC or header before it looks at the PSN (rxe_rcv in rxe_recv.c).
bool request_is_faulty(const LossEvidence& it) {
    return it.request == RequestSeen::faulty;
}

/// A sequence NAK names the PSN that the responder still expects (check_psn in rxe_resp.c), and that PSN has passed.
bool nak_asks_for_a_packet_that_passed(const LossEvidence& it) {
    return it.is_nak();
}

/// The capture does not show which response the requester was missing, or whether it was missing one at all.
bool response_cannot_be_traced(const LossEvidence& it) {
    return it.response == ResponseSeen::not_captured || it.response == ResponseSeen::in_doubt ||
           it.response == ResponseSeen::overtaken;
}

/// The requester retransmits although the response has passed, so it had not received that response.
bool response_has_passed(const LossEvidence& it) {
    return it.response == ResponseSeen::passed;
}

/// The responder answers in order, so it has sent the missing response. The requester takes a later response as an
/// implied NAK (check_psn in rxe_comp.c).
bool response_was_skipped(const LossEvidence& it) {
    return it.response == ResponseSeen::skipped;
}

/// The requester has sent its whole message, or it would not wait for an ACK. The last packets did not pass.
bool end_of_message_is_missing(const LossEvidence& it) {
    return it.request == RequestSeen::tail_missing;
}

struct FirstCause {
    bool (*holds)(const LossEvidence&);
    Cause cause;
};

/// The first that holds decides. If none does, the request or its response was lost, and the capture cannot tell which.
constexpr auto first_causes = std::to_array<FirstCause>({
    {receiver_says_not_ready, Cause::receiver_not_ready},
    {nak_is_due_to_reordering, Cause::reordered},
    {request_cannot_be_traced, Cause::unknown},
    {request_is_missing, Cause::lost_before_tap},
    {request_is_faulty, Cause::damaged},
    {nak_asks_for_a_packet_that_passed, Cause::lost_after_tap},
    {response_cannot_be_traced, Cause::unknown},
    {response_has_passed, Cause::response_lost_after_tap},
    {response_was_skipped, Cause::response_lost_before_tap},
    {end_of_message_is_missing, Cause::lost_before_tap},
});

// Later evidence, from the ACKs that cover the PSN.

/// The PSN is acknowledged although it has not been retransmitted, so the first transmission arrived after all.
bool acknowledged_without_retransmission(const RecoveryEpisode& it, Duration /*round_trip*/) {
    return it.is_nak() && it.cause == Cause::lost_after_tap && it.state == State::awaiting_retry &&
           it.psn_retransmissions == 0;
}

/// A requester whose timer has run out waits for an ACK that was lost, or is late, or was never sent.
bool is_open_timeout(const RecoveryEpisode& it) {
    return !it.is_nak() && it.acks &&
           (it.cause == Cause::timeout || (it.cause == Cause::response_lost_before_tap && !it.is_rd_atomic));
}

/// A packet draws one ACK at most. If there are more ACKs than retransmissions, the first transmissions drew some.
bool more_acks_than_retransmissions(const RecoveryEpisode& it, Duration /*round_trip*/) {
    return is_open_timeout(it) && it.acks.value().count > it.retransmitted.packets;
}

/// A duplicate draws an ACK for the newest PSN that has arrived (duplicate_request in rxe_resp.c). So if the ACKs rise
/// and then repeat, the rising ones were for the first transmissions.
bool acks_rise_and_then_repeat(const RecoveryEpisode& it, Duration /*round_trip*/) {
    return is_open_timeout(it) && it.acks.value().like_latest > 1 && it.retransmitted.retries == 1 &&
           it.acks.value().latest != it.acks.value().first;
}

/// If every retransmission draws an ACK for the last request, all were duplicates: the requests had arrived, and their
/// ACKs had not reached the capture point. After a NAK, a responder that kept the later packets would answer in the
/// same way.
bool every_retransmission_is_a_duplicate(const RecoveryEpisode& it, Duration /*round_trip*/) {
    return is_open_timeout(it) && it.acks.value().like_latest > 1 &&
           it.acks.value().count == it.retransmitted.packets && it.acks.value().latest >= it.highest_request &&
           it.naks == 0;
}

/// The timer ran out before even the fastest response could have come.
bool timer_is_shorter_than_round_trip(const RecoveryEpisode& it, Duration round_trip) {
    return it.cause == Cause::timeout && !it.is_nak() && it.transmission != 0 && !it.follows_rd_atomic &&
           it.wait >= tap_jitter && it.wait < round_trip - round_trip / 8;
}

struct LaterCause {
    bool (*holds)(const RecoveryEpisode&, Duration round_trip);
    Cause cause;
};

/// The first that holds decides. If none does, the cause stays.
constexpr auto later_causes = std::to_array<LaterCause>({
    {acknowledged_without_retransmission, Cause::reordered},
    {more_acks_than_retransmissions, Cause::spurious},
    {acks_rise_and_then_repeat, Cause::spurious},
    {every_retransmission_is_a_duplicate, Cause::response_lost_before_tap},
    {timer_is_shorter_than_round_trip, Cause::spurious},
});

// One loss may show twice.

/// The responder asks again for a PSN before the requester has reacted to its first NAK.
bool nak_is_repeated(const RecoveryEpisode& added, const RecoveryEpisode& earlier) {
    return added.trigger == Trigger::sequence_nak && earlier.trigger == Trigger::sequence_nak &&
           added.psn == earlier.psn && earlier.state == State::awaiting_retry;
}

/// The timer has already retransmitted the missing packet when the NAK about it passes.
bool timer_came_before_nak(const RecoveryEpisode& added, const RecoveryEpisode& earlier) {
    return added.trigger == Trigger::sequence_nak && earlier.trigger == Trigger::timer && added.psn == earlier.psn &&
           added.request == RequestSeen::missing && earlier.request == RequestSeen::missing;
}

/// The ACKs for a retry's duplicates come ahead of the responses to its READs, and the requester takes them as an
/// implied NAK.
bool retry_caused_implied_nak(const RecoveryEpisode& added, const RecoveryEpisode& earlier) {
    if (added.is_nak() || !added.is_rd_atomic || earlier.state != State::retried || earlier.trigger == Trigger::rnr_nak)
        return false;
    const Duration since = added.retry.time - earlier.retry.time;
    const bool was_answered = (added.response == ResponseSeen::passed || added.response == ResponseSeen::overtaken) &&
                              since < std::max(tap_jitter, 2 * added.round_trip);
    const bool is_before_any_response =
        added.retry.time - added.sent.time < added.round_trip && added.trigger == Trigger::implied_nak;
    return added.sent.time >= earlier.retry.time && (was_answered || is_before_any_response);
}

constexpr std::array same_losses{nak_is_repeated, timer_came_before_nak, retry_caused_implied_nak};

Fate fate_of_request(const RecoveryEpisode& it) {
    if (it.request == RequestSeen::missing || it.is_acknowledged) return Fate::unknown;
    switch (it.cause) {
        case Cause::lost_after_tap:
        case Cause::damaged: return Fate::lost;
        case Cause::reordered: return Fate::overtaken;
        case Cause::timeout: return Fate::timed_out;
        default: return Fate::unknown;
    }
}

}  // namespace

Cause first_cause(const LossEvidence& evidence) {
    const auto rule = std::ranges::find_if(first_causes, [&](const FirstCause& it) { return it.holds(evidence); });
    return rule != first_causes.end() ? rule->cause : Cause::timeout;
}

Cause cause_after_ack(const RecoveryEpisode& episode, Duration round_trip) {
    const auto rule =
        std::ranges::find_if(later_causes, [&](const LaterCause& it) { return it.holds(episode, round_trip); });
    return rule != later_causes.end() ? rule->cause : episode.cause;
}

/// A requester goes back once for a NAK. If the PSN passes twice before any timer can have run out, only the second
/// was the retransmission.
bool was_first_transmission(const RecoveryEpisode& episode, Duration since) {
    return episode.is_nak() && episode.cause == Cause::lost_before_tap && episode.retransmitted.packets == 1 &&
           since < shortest_usual_timeout;
}

const RecoveryEpisode* same_loss(const RecoveryEpisode& added, std::span<const RecoveryEpisode> earlier) {
    for (const RecoveryEpisode& episode : std::views::reverse(earlier)) {
        if (std::ranges::any_of(same_losses, [&](auto holds) { return holds(added, episode); })) return &episode;
    }
    return nullptr;
}

void report_fates(const RecoveryEpisode& episode, FlowId requester, Sink& sink) {
    using enum FateEvent::Packets;
    const RelativePsn psn = episode.psn;
    if (const Fate fate = fate_of_request(episode); fate != Fate::unknown)
        sink.decided({requester, requests, psn, psn + 1, episode.at.frame, fate, episode.transmission});
    if (episode.state != State::retried) return;

    // Any later ACK would have served a SEND or WRITE. A READ or atomic needs its own response.
    const Fate fate = episode.cause == Cause::response_lost_after_tap ? Fate::lost : Fate::late;
    const RelativePsn end = episode.is_rd_atomic ? psn + 1 : episode.end;
    sink.decided({requester, responses, psn, end, episode.retry.frame, fate});
    if (end < episode.end) sink.decided({requester, responses, end, episode.end, episode.retry.frame, Fate::repeated});
}

// Packets with a wrong checksum. Either the receiver got the damage too, or the way into the capture did it.

/// A receiver checks the ICRC before anything else (rxe_rcv in rxe_recv.c), so it responds only to a packet that has
/// reached it whole. That holds for every NAK too, except the one that says that the packet is missing.
Evidence fate_of_damaged(Reaction reaction, IcrcCause damage) {
    switch (reaction) {
        case Reaction::response: return Evidence::accepted;
        case Reaction::sequence_nak:
        case Reaction::retransmission: return Evidence::dropped;
        case Reaction::new_request: break;
    }
    // A requester with room in its window carries on for a while, even if it drops every response.
    const bool hits_every_packet = damage == IcrcCause::miscalculated || damage == IcrcCause::zero;
    return hits_every_packet ? Evidence::none : Evidence::carried_on;
}

// MADs, which have no PSNs and so no episodes.

/// The sender of a MAD retransmits only while it lacks the response. But a response that got an answer itself, as a REP
/// gets an RTU, did arrive in the end.
Fate fate_of_response_to_repeated_mad(const PacketHistory& response) {
    return response.is_answered ? response.fate : Fate::lost;
}

// A packet that passed one capture point, and is missing at the next.

/// If the packet was needed again, or nothing in the upstream capture could show that it had arrived, it was lost.
/// Otherwise the downstream capture may merely have missed it.
bool was_lost_between_taps(const PacketHistory& it, bool is_paired, bool has_siblings) {
    if (it.is_answered) return false;
    if (it.is_mad_response) return it.fate != Fate::unknown;
    if (it.opcode.is_response()) return is_paired ? it.fate != Fate::unknown || it.is_nak : has_siblings;
    return !it.opcode.is_reliable() || is_paired || it.was_sent_twice();
}

/// The response may be to another transmission, if there is one.
bool has_arrived(const PacketHistory& it) {
    return it.is_answered && !it.was_sent_twice();
}

}  // namespace rdmascope
