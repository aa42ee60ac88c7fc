// Chooses which of our requests a replay sends, and which of the peer's responses it waits for.

#include "replay/planner/order/choose_packets.hpp"
#include "replay/planner/order/request_order.hpp"
#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

/// A response is overdue after this multiple of the peer's longest response time.
constexpr int overdue_factor = 4;

/// The first PSN after all those that the peer acknowledged, or refused with a fatal NAK.
RelativePsn first_unanswered_psn(const QpTrace& qp) {
    RelativePsn end = 0;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::response, peers))
            end = std::max(end, packet.is_answer(Answer::fatal_nak) ? packet.psn + 1 : packet.acknowledges_before());
    }
    return end;
}

/// A request that timed out but was acknowledged in the end may have arrived, so it is sent. So is an invalid packet,
/// because the target will drop it as the peer did.
void withhold_lost_requests(QpTrace& qp, RelativePsn unanswered) {
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, ours) || !packet.is_valid()) continue;
        packet.is_withheld = packet.fate == Fate::lost ||
                             (packet.fate == Fate::timed_out && packet.psn >= unanswered && qp.peer_has_spoken);
    }
}

void make_naks_after_rnr_naks_optional(QpTrace& qp, Remarks& remarks) {
    std::optional<RelativePsn> rnr_psn;
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::response, peers)) continue;
        packet.is_optional = packet.is_answer(Answer::sequence_nak) && rnr_psn == packet.psn;
        if (packet.is_optional) {
            remarks.add(
                "not required: a sequence NAK after an RNR NAK; Linux sends one, but a conforming responder does not",
                packet.frame);
        } else {
            rnr_psn = packet.is_answer(Answer::rnr_nak) ? std::optional{packet.psn} : std::nullopt;
        }
    }
}

/// A NIC also sends an RNR NAK while it handles a page fault, which no work request can bring about.
void make_rnr_naks_without_receive_optional(QpTrace& qp, Remarks& remarks) {
    const auto is_rnr_nak = [](const QpPacket& it) { return !it.is_ours && it.is_answer(Answer::rnr_nak); };
    if (std::ranges::none_of(qp.packets, is_rnr_nak)) return;
    const PsnIndex others{
        qp.packets, [](const QpPacket& it) { return it.is(Role::request, ours) && !it.opcode().takes_receive(); }};
    for (QpPacket& packet : qp.packets) {
        if (!is_rnr_nak(packet) || !others.contains(packet.psn)) continue;
        packet.is_optional = true;
        remarks.add(
            "not required: RNR NAKs for a request that needs no receive; a page fault causes them, and the target "
            "cannot be given one",
            packet.frame);
    }
}

/// Only a later request makes a responder send a sequence NAK.
void make_naks_without_cause_optional(QpTrace& qp, Remarks& remarks) {
    RelativePsn highest = -1;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, ours)) highest = std::max(highest, packet.psn);
    }
    for (QpPacket& packet : qp.packets) {
        if (packet.is_ours || !packet.is_answer(Answer::sequence_nak) || packet.psn < highest) continue;
        packet.is_optional = true;
        remarks.add("not required: a sequence NAK for which the capture lacks the request that caused it",
                    packet.frame);
    }
}

/// The target gets the SRQs that the peer accepted. If the peer refused one of them later, it was destroyed meanwhile.
void choose_xrc_srqs(QpTrace& qp, Remarks& remarks) {
    const auto nak = std::ranges::find_if(qp.packets, [](const QpPacket& it) {
        return it.is(Role::response, peers) &&
               without_reserved_bit(it.headers().syndrome) == Syndrome::invalid_rd_request;
    });
    const RelativePsn refused = nak != qp.packets.end() ? nak->psn : INT64_MAX;
    std::set<std::uint32_t>& srqs = qp.channel.xrc_srqs;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, ours) && packet.psn < refused) srqs.insert(packet.headers().srq);
    }
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, ours) || packet.psn != refused || !srqs.contains(packet.headers().srq)) continue;
        Headers headers = packet.headers();
        for (headers.srq = 1; srqs.contains(headers.srq);) ++headers.srq;
        packet.body = Body{build_transport(headers, packet.body.payload())};
        remarks.add("sent with an unused SRQ number: the peer refused an SRQ that it had accepted before",
                    packet.frame);
    }
}

/// For when the peer acknowledged PSN `missing`, but the plan has no copy of it that the target would execute.
void drop_responses_to_missing_requests(QpTrace& qp, RelativePsn missing, Remarks& remarks) {
    const QpPacket* next_request = nullptr;
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, ours) || packet.psn < missing) continue;
        if (packet.psn == missing && !packet.is_valid()) {
            remarks.add("the peer accepted this faulty packet, so a target that drops it diverges", packet.frame);
            return;
        }
        if (next_request == nullptr && !packet.is_withheld) next_request = &packet;
    }
    if (next_request != nullptr)
        refuse(next_request->frame,
               "the peer acknowledged an earlier PSN, but the capture missed the packet that delivered it");

    std::erase_if(qp.packets, [&](const QpPacket& packet) {
        if (!packet.is(Role::response, peers) || packet.psn < missing || packet.is_plain_ack()) return false;
        remarks.add("left out: responses to requests that are not in the capture", packet.frame);
        return true;
    });
}

/// The first request that the target must leave unanswered, as the peer did. There is none if the capture or the
/// connection ended before a response was due.
const QpPacket* first_ignored_request(const QpTrace& qp, const Trace& trace, RelativePsn unanswered) {
    const auto waiting = std::ranges::find_if(qp.packets, [&](const QpPacket& packet) {
        return packet.is_executed && (packet.headers().ack_request || packet.is_rd_atomic()) &&
               qp.end_of(packet) > unanswered;
    });
    if (waiting == qp.packets.end()) return nullptr;
    const QpPacket* dreq = qp.find_cm(CmKind::dreq);
    // The capture may have missed the response, if it has other drops or if the connection was closed without a retry.
    if (waiting->is_valid() && (dreq != nullptr || trace.has_capture_drops)) return nullptr;
    const Time end = dreq != nullptr ? dreq->time : trace.end;
    const bool is_overdue =
        !trace.max_response_time || end - waiting->time > multiplied(*trace.max_response_time, overdue_factor);
    return is_overdue ? &*waiting : nullptr;
}

/// A responder must send an ACK only for a request with the AckReq bit.
void choose_acks_to_await(QpTrace& qp) {
    std::vector<RelativePsn> ack_requests;  // sorted
    for (QpPacket& packet : qp.packets) {
        const bool asks = packet.is(Role::request, ours) && !packet.is_withheld && packet.headers().ack_request;
        if (!asks && (packet.is_ours || !packet.is_plain_ack())) continue;
        const bool is_highest = ack_requests.empty() || packet.psn >= ack_requests.back();
        const auto later = is_highest ? ack_requests.end() : std::ranges::upper_bound(ack_requests, packet.psn);
        if (asks) {
            if (later == ack_requests.begin() || *std::prev(later) != packet.psn)
                ack_requests.insert(later, packet.psn);
        } else if (later == ack_requests.begin()) {
            packet.is_ignored = true;
        } else {
            packet.psn = *std::prev(later);
        }
    }
}

}  // namespace

void choose_in_our_sequence(QpTrace& qp, const Trace& trace, Remarks& remarks) {
    const RelativePsn unanswered = first_unanswered_psn(qp);
    withhold_lost_requests(qp, unanswered);
    make_naks_after_rnr_naks_optional(qp, remarks);
    make_rnr_naks_without_receive_optional(qp, remarks);
    if (qp.facts.may_lack_packets) make_naks_without_cause_optional(qp, remarks);
    if (qp.channel.service == Service::xrc) choose_xrc_srqs(qp, remarks);
    const RelativePsn expected = order_requests(qp, unanswered, remarks);
    if (expected < unanswered) drop_responses_to_missing_requests(qp, expected, remarks);
    const QpPacket* ignored = first_ignored_request(qp, trace, unanswered);
    qp.channel.responses_end = ignored != nullptr ? unanswered : std::max(expected, unanswered);
    if (ignored != nullptr && ignored->is_valid() && trace.max_response_time)
        remarks.add(
            "expected to diverge: the trace has no response to this valid request; it did not reach the peer's QP, or "
            "the response did not reach the capture",
            ignored->frame);
    choose_acks_to_await(qp);
}

}  // namespace rdmascope::replay
