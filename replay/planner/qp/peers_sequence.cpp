// Chooses which of the peer's requests a replay waits for, and which of our responses it sends.

#include "engine/base/interval_set.hpp"
#include "replay/planner/qp/editing.hpp"
#include "replay/planner/qp/response_order.hpp"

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

std::size_t rd_atomic_depth(const QpTrace& qp, const Trace& trace) {
    const ConnectionEnd* peer = qp.channel.uses_cm ? qp.peers_end(trace) : nullptr;
    const std::size_t agreed = peer != nullptr ? peer->agreed.responder_resources.value_or(0) : 0;
    return agreed != 0 ? agreed : PathSettings{}.initiator_depth;
}

}  // namespace

void choose_in_peers_sequence(QpTrace& qp, const Trace& trace, Remarks& remarks) {
    if (std::ranges::none_of(qp.packets, [](const QpPacket& it) { return it.is(Role::request, peers); })) return;
    const std::vector<RelativePsn> highest_response = highest_later_responses(qp.packets);
    const bool has_retransmission = withhold_lost_responses(qp, highest_response, remarks);
    order_responses(qp, highest_response, rd_atomic_depth(qp, trace), remarks);
    if (!has_retransmission) return;
    tie_retransmissions_to_responses(qp);
    expect_first_payloads(qp);
}

}  // namespace rdmascope::replay
