// Chooses which of the peer's requests a replay waits for, and which of our responses it sends.

#include <ranges>

#include "engine/analysis/scoreboard/packets.hpp"
#include "engine/base/interval_set.hpp"
#include "replay/planner/order/choose_packets.hpp"
#include "replay/planner/order/response_order.hpp"
#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

/// For each index, the highest PSN among our responses from that index on.
std::vector<RelativePsn> highest_later_responses(const std::vector<QpPacket>& packets) {
    std::vector<RelativePsn> highest(packets.size() + 1, -1);
    for (std::size_t at = packets.size(); at-- > 0;)
        highest[at] = std::max(highest[at + 1], packets[at].is(Role::response, ours) ? packets[at].psn : -1);
    return highest;
}

/// To make the target retry as the peer did, our lost and late responses are withheld. The plan then waits for the
/// first packet of the retry, and ignores other retransmissions. A retry that we never respond to is not reproduced.
/// Returns whether the peer retransmitted anything.
bool withhold_lost_responses(QpTrace& qp, std::span<const RelativePsn> highest_response, Remarks& remarks) {
    std::vector<QpPacket*> lost_responses;
    bool has_responded = true;  // since the last retry that the plan waits for
    bool has_retransmission = false;
    IntervalSet<RelativePsn> awaited;
    for (std::size_t at = 0; at < qp.packets.size(); ++at) {
        QpPacket& packet = qp.packets[at];
        if (packet.is(Role::response, ours)) {
            has_responded = true;
            // An invalid packet is still sent, because the target will drop it as the peer did.
            if ((packet.fate == Fate::lost || packet.fate == Fate::late) && packet.is_valid())
                lost_responses.push_back(&packet);
        }
        if (!packet.is(Role::request, peers)) continue;
        const bool is_answered_retry = packet.starts_retry && highest_response[at] >= packet.psn;
        const bool is_repeated = awaited.contains(packet.psn);
        has_retransmission |= is_repeated;
        packet.is_ignored = is_repeated && !(is_answered_retry && std::exchange(has_responded, false));
        awaited.add(packet.psn, packet.psn + 1);
        if (!is_answered_retry) continue;
        for (QpPacket* response : std::exchange(lost_responses, {})) {
            response->is_withheld = true;
            remarks.add(lost_on_the_way, response->frame);
        }
    }
    return has_retransmission;
}

/// The target's timer may retransmit at any time. Such a packet counts as the recorded retransmission only once we have
/// sent the first response that followed the previous copy.
void tie_retransmissions_to_responses(QpTrace& qp) {
    std::map<RelativePsn, std::uint32_t> responses_before;
    std::uint32_t responses = 0;
    for (QpPacket& packet : qp.packets) {
        if (packet.is(Role::response, ours) && !packet.is_withheld) ++responses;
        if (!packet.is(Role::request, peers)) continue;
        const auto [before, is_first] = responses_before.try_emplace(packet.psn, responses);
        if (!is_first) packet.after_responses = std::min(responses, std::exchange(before->second, responses) + 1);
    }
}

/// An application may change a buffer while it is being sent. The target's stays as the first copy has it.
void expect_first_payloads(QpTrace& qp) {
    const PsnIndex copies{qp.packets,
                          [](const QpPacket& it) { return it.is(Role::request, peers) && !it.has_faults(); }};
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, peers) || packet.is_ignored || !copies.contains(packet.psn)) continue;
        const QpPacket& first = qp.packets[copies.above(packet.psn - 1).front().second];
        const Bytes payload = first.body.payload();
        if (payload.size() == packet.body.payload().size() && !std::ranges::equal(payload, packet.body.payload()))
            packet.body = Body{build_transport(packet.headers(), payload)};
    }
}

/// The target drops a response to a request that it has not sent. If the capture missed the peer's last requests, the
/// responses to them must still acknowledge the earlier ones. Returns whether it has changed any.
bool shorten_responses_to_missed_requests(QpTrace& qp, Remarks& remarks) {
    const QpPacket* last = nullptr;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, peers) && (last == nullptr || packet.psn > last->psn)) last = &packet;
    }
    if (last == nullptr || !last->opcode().ends_message()) return false;
    const RelativePsn end = qp.end_of(*last);
    bool has_changed = false;
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::response, ours) || packet.psn < end || !packet.is_answer(Answer::ack) ||
            !packet.is_valid())
            continue;
        Headers headers = packet.headers();
        headers.syndrome = Syndrome::ack_without_credits;
        packet.body = make_response(*last, end - 1, headers).body;
        packet.psn = end - 1;
        remarks.add("sent as an ACK for the peer's last request: responses to requests that are not in the capture",
                    packet.frame);
        has_changed = true;
    }
    return has_changed;
}

/// The target retransmits such a request until the replay ends, or until it has no retries left. There is no remark if
/// the capture just ends before the response, or if the peer has failed too.
void remark_on_missing_response(const QpTrace& qp, const Trace& trace, RelativePsn unanswered, Remarks& remarks) {
    if (qp.summary != nullptr && is_failure(qp.summary->verdict)) return;
    const auto request = std::ranges::find_if(
        qp.packets, [&](const QpPacket& it) { return it.is(Role::request, peers) && qp.end_of(it) > unanswered; });
    if (request != qp.packets.end() && (trace.has_capture_drops || trace.end - request->time >= shortest_usual_timeout))
        remarks.add("may complete with retry exceeded: the trace has no response to this request of the peer",
                    request->frame);
}

std::size_t rd_atomic_depth(const QpTrace& qp, const Trace& trace) {
    const ConnectionEnd* peer = qp.channel.uses_cm ? qp.peers_end(trace) : nullptr;
    const std::size_t agreed = peer != nullptr ? peer->agreed.responder_resources.value_or(0) : 0;
    return agreed != 0 ? agreed : PathSettings{}.initiator_depth;
}

}  // namespace

void choose_in_peers_sequence(QpTrace& qp, const Trace& trace, Remarks& remarks) {
    const auto latest_first = std::views::reverse(qp.packets);
    const auto latest =
        std::ranges::find_if(latest_first, [](const QpPacket& it) { return it.is(Role::request, peers); });
    if (latest == latest_first.end()) return;
    const RelativePsn latest_end = qp.end_of(*latest);
    std::vector<RelativePsn> highest_response = highest_later_responses(qp.packets);
    if (highest_response[0] >= latest_end && qp.facts.may_lack_packets &&
        shorten_responses_to_missed_requests(qp, remarks))
        highest_response = highest_later_responses(qp.packets);
    const bool has_retransmission = withhold_lost_responses(qp, highest_response, remarks);
    const auto unanswered = order_responses(qp, highest_response, rd_atomic_depth(qp, trace), remarks);
    if (unanswered) remark_on_missing_response(qp, trace, *unanswered, remarks);
    if (!has_retransmission) return;
    tie_retransmissions_to_responses(qp);
    expect_first_payloads(qp);
}

}  // namespace rdmascope::replay
