// Chooses which of our packets a replay sends, and which of the peer's packets it waits for.
// Nothing here decides whether a packet was lost: that is its `fate`, which comes from the index.

#include "engine/base/interval_set.hpp"
#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

/// A response is overdue after this multiple of the peer's longest response time.
constexpr int overdue_factor = 4;

/// An invalid packet is still sent, because the target will drop it as the peer did.
void withhold_as_lost(QpPacket& packet, Remarks& remarks) {
    if (packet.is_withheld || !packet.is_valid()) return;
    packet.is_withheld = true;
    remarks.add("not sent: packets that were lost on their way to the peer", packet.frame);
}

// Our requests, and the peer's responses.

/// The first PSN after all those that the peer acknowledged, or refused with a fatal NAK.
RelativePsn first_unanswered_psn(const QpTrace& qp) {
    RelativePsn end = 0;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::response, peers))
            end = std::max(end, packet.is_answer(Answer::fatal_nak) ? packet.psn + 1 : packet.acknowledges_before());
    }
    return end;
}

/// A request that timed out but was acknowledged in the end may have arrived, so it is sent.
void withhold_lost_requests(QpTrace& qp, RelativePsn unanswered, Remarks& remarks) {
    const bool peer_is_alive = !std::ranges::all_of(qp.packets, &QpPacket::is_ours);
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, ours)) continue;
        if (packet.fate == Fate::lost || packet.fate == Fate::overtaken ||
            (packet.fate == Fate::timed_out && packet.psn >= unanswered && peer_is_alive))
            withhold_as_lost(packet, remarks);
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

/// Predicts which of our requests the target executes. It is a go-back-N responder: it discards each request that does
/// not have the expected PSN. It is set up to send the same RNR NAKs and fatal NAK as the peer.
class PredictedResponder {
public:
    PredictedResponder(const QpTrace& qp, RelativePsn unanswered) : qp_{qp}, unanswered_{unanswered} {
        for (const QpPacket& packet : qp.packets) {
            if (packet.is_ours) continue;
            if (packet.is_answer(Answer::rnr_nak)) ++rnr_naks_[packet.psn];
            if (packet.is_answer(Answer::sequence_nak)) sequence_naks_.insert(packet.psn);
            if (packet.is_answer(Answer::fatal_nak)) fatal_nak_ = packet.psn;
        }
    }

    /// Call this for each request that is sent. Returns whether the target executes it.
    bool receive(const QpPacket& request) {
        if (has_failed_ || request.psn != expected_ || request.faults.any()) return false;
        if (request.is_malformed && request.psn >= unanswered_) return false;
        if (const auto naks = rnr_naks_.find(request.psn); naks != rnr_naks_.end() && naks->second-- > 0) return false;
        has_failed_ = request.psn == fatal_nak_;
        expected_ = has_failed_ ? unanswered_ : qp_.end_of(request);
        return true;
    }

    RelativePsn expected_psn() const { return expected_; }

    /// Whether the trace has a sequence NAK for the expected PSN. Only a later PSN makes the target send that NAK.
    bool must_send_nak() const { return sequence_naks_.contains(expected_); }

private:
    const QpTrace& qp_;
    RelativePsn unanswered_;
    std::map<RelativePsn, int> rnr_naks_;  ///< how many are still to be sent
    std::set<RelativePsn> sequence_naks_;
    std::optional<RelativePsn> fatal_nak_;
    RelativePsn expected_ = 0;
    bool has_failed_ = false;
};

/// For each index: whether it holds a request of ours whose PSN the trace does not have again.
std::vector<bool> find_last_copies(const std::vector<QpPacket>& packets) {
    std::vector<bool> is_last(packets.size());
    IntervalSet<RelativePsn> later;
    for (std::size_t at = packets.size(); at-- > 0;) {
        if (!packets[at].is(Role::request, ours)) continue;
        is_last[at] = !later.contains(packets[at].psn);
        later.add(packets[at].psn, packets[at].psn + 1);
    }
    return is_last;
}

/// Sets `is_executed`, and returns the PSN that the target expects in the end.
///
/// With selective repeat or out-of-order placement, the peer keeps the requests that follow a gap. The target discards
/// them, so they are sent when the gap has been filled. For example, 0 (lost), 1, 2, NAK, 0 becomes 1, 2, NAK, 0, 1, 2.
RelativePsn follow_expected_psn(QpTrace& qp, RelativePsn unanswered, Remarks& remarks) {
    PredictedResponder target{qp, unanswered};
    const std::vector<bool> is_last_copy = find_last_copies(qp.packets);
    std::vector<QpPacket> packets;
    packets.reserve(qp.packets.size());

    struct KeptRequest {
        std::size_t index;  ///< in `packets`
        bool causes_nak;
    };
    std::map<RelativePsn, KeptRequest> kept;

    const auto send = [&](QpPacket request) {
        request.is_withheld = false;
        request.is_executed = target.receive(request);
        return packets.emplace_back(std::move(request)).is_executed;
    };
    const auto send_kept_requests = [&] {
        for (bool is_executed = true; is_executed;) {
            const auto next = kept.lower_bound(target.expected_psn());
            if (next == kept.end() || (next->first != target.expected_psn() && !target.must_send_nak())) return;
            // Without a NAK in the trace, the target must not see the gap. So the request is moved, not repeated.
            QpPacket& first_copy = packets[next->second.index];
            first_copy.is_withheld = !next->second.causes_nak;
            remarks.add(first_copy.is_withheld ? sent_in_psn_order
                                               : "added: retransmissions that the trace does not have; the target "
                                                 "needs them, because it discards packets that follow a gap",
                        first_copy.frame);
            is_executed = send(first_copy);
        }
    };
    for (std::size_t at = 0; at < qp.packets.size(); ++at) {
        const QpPacket& packet = qp.packets[at];
        if (!packet.is(Role::request, ours) || packet.is_withheld) {
            packets.push_back(packet);
        } else if (send(packet)) {
            send_kept_requests();
        } else if (is_last_copy[at] && packet.is_valid() && packet.psn > target.expected_psn() &&
                   packet.psn < unanswered) {
            kept.try_emplace(packet.psn, KeptRequest{packets.size() - 1, target.must_send_nak()});
        }
    }
    qp.packets = std::move(packets);
    return target.expected_psn();
}

/// For when the peer acknowledged PSN `missing`, but the plan has no copy of it that the target would execute.
void drop_responses_to_missing_requests(QpTrace& qp, RelativePsn missing, Remarks& remarks) {
    const QpPacket* next_request = nullptr;
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, ours) || packet.psn < missing) continue;
        if (packet.psn == missing && !packet.is_valid()) return;  // the replay tests whether the target accepts it too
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

/// Whether the target must leave our last requests unanswered, as the peer did. It need not if the capture or the
/// connection ended before a response was due.
bool must_stay_silent(const QpTrace& qp, const Trace& trace, RelativePsn unanswered) {
    const auto waiting = std::ranges::find_if(qp.packets, [&](const QpPacket& packet) {
        return packet.is_executed && (packet.headers().ack_request || packet.is_rd_atomic()) &&
               qp.end_of(packet) > unanswered;
    });
    if (waiting == qp.packets.end()) return false;
    const QpPacket* dreq = qp.find_cm(CmKind::dreq);
    // The capture may have missed the response, if it has other drops or if the connection was closed without a retry.
    if (waiting->is_valid() && (dreq != nullptr || trace.has_capture_drops)) return false;
    const Time end = dreq != nullptr ? dreq->time : trace.end;
    return !trace.max_response_time || end - waiting->time > multiplied(*trace.max_response_time, overdue_factor);
}

/// A responder must send an ACK only for a request with the AckReq bit, and must repeat a response only for a
/// duplicate.
void choose_responses_to_await(QpTrace& qp) {
    std::set<RelativePsn> ack_requests;
    std::map<RelativePsn, int> transmissions;
    std::map<std::pair<RelativePsn, Answer>, int> responses;
    for (QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, ours) && !packet.is_withheld) {
            ++transmissions[packet.psn];
            if (packet.headers().ack_request) ack_requests.insert(packet.psn);
        }
        if (!packet.is(Role::response, peers)) continue;
        if (packet.is_plain_ack()) {
            const auto later = ack_requests.upper_bound(packet.psn);
            packet.is_ignored = later == ack_requests.begin();
            if (!packet.is_ignored) packet.psn = *std::prev(later);
            continue;
        }
        const bool is_repeated =
            packet.is_answer(Answer::rnr_nak) || packet.opcode().operation == Operation::atomic_acknowledge;
        const int required = is_repeated ? std::max(1, transmissions[packet.psn]) : 1;
        packet.is_ignored = ++responses[{packet.psn, packet.body.answer()}] > required;
    }
}

void choose_in_our_sequence(QpTrace& qp, const Trace& trace, Remarks& remarks) {
    const RelativePsn unanswered = first_unanswered_psn(qp);
    withhold_lost_requests(qp, unanswered, remarks);
    make_naks_after_rnr_naks_optional(qp, remarks);
    const RelativePsn expected = follow_expected_psn(qp, unanswered, remarks);
    if (expected < unanswered) drop_responses_to_missing_requests(qp, expected, remarks);
    qp.channel.responses_end = must_stay_silent(qp, trace, unanswered) ? unanswered : std::max(expected, unanswered);
    choose_responses_to_await(qp);
}

// The peer's requests, and our responses.

/// To make the target retry as the peer did, our lost and late responses are withheld. The plan then waits for the
/// first packet of the retry, and ignores other retransmissions. A retry that we never respond to is not reproduced.
void choose_in_peers_sequence(QpTrace& qp, Remarks& remarks) {
    // For each index, the highest PSN among our responses from that index on.
    std::vector<RelativePsn> highest_response(qp.packets.size() + 1, -1);
    for (std::size_t at = qp.packets.size(); at-- > 0;) {
        const QpPacket& packet = qp.packets[at];
        highest_response[at] = std::max(highest_response[at + 1], packet.is(Role::response, ours) ? packet.psn : -1);
    }

    std::vector<QpPacket*> lost_responses;
    bool has_responded = true;  // since the last retry that the plan waits for
    IntervalSet<RelativePsn> awaited;
    for (std::size_t at = 0; at < qp.packets.size(); ++at) {
        QpPacket& packet = qp.packets[at];
        if (packet.is(Role::response, ours)) {
            has_responded = true;
            if (packet.fate == Fate::lost || packet.fate == Fate::late) lost_responses.push_back(&packet);
        }
        if (!packet.is(Role::request, peers)) continue;
        const bool is_answered_retry = packet.starts_retry && highest_response[at] >= packet.psn;
        packet.is_ignored = awaited.contains(packet.psn) && !(is_answered_retry && std::exchange(has_responded, false));
        awaited.add(packet.psn, packet.psn + 1);
        if (!is_answered_retry) continue;
        for (QpPacket* response : std::exchange(lost_responses, {})) withhold_as_lost(*response, remarks);
    }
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

// CM and other MADs. The target's own timers decide what it retransmits, so the plan waits for each message only once.

/// Whether two DREQs cross is a race. A DREP is also optional if the capture missed our DREQ.
void choose_cm_to_await(QpTrace& qp) {
    const bool we_disconnect = qp.find_cm(CmKind::dreq, ours) != nullptr;
    const bool dreqs_cross = we_disconnect && qp.find_cm(CmKind::dreq, peers) != nullptr;
    std::set<CmKind> seen;
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::cm, peers)) continue;
        const CmKind kind = packet.body.cm().value().kind;
        packet.is_ignored = !seen.insert(kind).second || kind == CmKind::mra;
        packet.is_optional =
            (dreqs_cross && kind == CmKind::dreq) || (kind == CmKind::drep && (dreqs_cross || !we_disconnect));
    }
}

void choose_mads_to_await(QpTrace& qp) {
    std::set<std::int64_t> seen;
    for (QpPacket& packet : qp.packets) {
        if (packet.is(Role::mad, peers)) packet.is_ignored = !seen.insert(place_in_transaction(packet.body)).second;
    }
}

}  // namespace

void choose_packets(QpTrace& qp, const Trace& trace, Remarks& remarks) {
    choose_cm_to_await(qp);
    choose_mads_to_await(qp);
    if (qp.channel.service != Service::rc) {
        for (QpPacket& packet : qp.packets) packet.is_executed = packet.is(Role::request, ours);
        return;
    }
    choose_in_our_sequence(qp, trace, remarks);
    choose_in_peers_sequence(qp, remarks);
    tie_retransmissions_to_responses(qp);
}

}  // namespace rdmascope::replay
