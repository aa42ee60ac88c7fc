#include "replay/planner/order/request_order.hpp"

#include "engine/base/interval_set.hpp"
#include "engine/wire/conformance.hpp"
#include "replay/planner/order/choose_packets.hpp"
#include "replay/planner/order/predicted_responder.hpp"
#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::string_view sent_after_nak = "sent later: packets that a NAK asked for, and that arrived after all";
constexpr std::string_view sent_again =
    "added: retransmissions that the trace does not have; the target needs them, because it discards packets that "
    "follow a gap";

class RequestOrder {
public:
    RequestOrder(QpTrace& qp, RelativePsn unanswered, Remarks& remarks)
        : qp_{qp},
          unanswered_{unanswered},
          remarks_{remarks},
          target_{qp, unanswered},
          requests_{qp.packets, [](const QpPacket& it) { return it.is(Role::request, ours) && it.is_valid(); }} {
        for (const QpPacket& packet : qp.packets) {
            if (packet.is_ours || !packet.is_answer(Answer::sequence_nak)) continue;
            recorded_naks_.insert(packet.psn);
            if (!packet.is_optional && !requests_.above(packet.psn).empty()) due_naks_.try_emplace(packet.psn, false);
        }
    }

    RelativePsn run() && {
        for (std::size_t at = 0; at < qp_.packets.size(); ++at) {
            insert_at_ = at;
            if (qp_.packets[at].is(Role::request, ours)) offer(at);
            if (qp_.packets[at].is(Role::response, peers)) await(qp_.packets[at]);
            insert_at_ = at + 1;
            catch_up();
        }
        std::move(insertions_).apply(qp_.packets);
        if (!unknown_data_.empty()) mark_unknown_data();
        return target_.expected_psn();
    }

private:
    using Turn = std::pair<RelativePsn, bool>;  ///< of a response: the NAKs for a PSN come before its ACKs

    /// A request that the peer responded to, that the target has not, and that the trace does not have again.
    struct Owed {
        QpPacket* request;
        std::string_view why;  ///< the remark for sending it
    };

    /// Whether the peer has responded to this PSN in a way that the target has yet to.
    bool is_needed(RelativePsn psn) const {
        return psn >= target_.expected_psn() && (psn < unanswered_ || target_.owes_rnr_nak(psn));
    }

    void offer(std::size_t at) {
        QpPacket& request = qp_.packets[at];
        const RelativePsn psn = request.psn;
        const auto is_owed = [&] { return is_needed(psn) && requests_.is_last_copy(psn, at); };
        const bool prevents_nak = due_naks_.contains(psn) && request.is_valid() && target_.would_accept(psn);
        if (prevents_nak && is_owed()) {
            request.is_withheld = true;
            owed_.try_emplace(psn, &request, sent_after_nak);
        } else if (prevents_nak || (request.is_withheld && !is_owed())) {
            request.is_withheld = true;
            remarks_.add(lost_on_the_way, request.frame);
        } else if (target_.would_nak(psn) && !recorded_naks_.contains(target_.expected_psn()) && is_owed()) {
            // The peer kept it without a NAK, so the target must not see the gap. It is withheld once it is moved.
            request.is_withheld = false;
            owed_.try_emplace(psn, &request, sent_in_psn_order);
        } else {
            request.is_withheld = false;
            request.is_executed = deliver(request);
            if (is_owed()) owed_.try_emplace(psn, &request, sent_again);
        }
    }

    /// Returns whether the target executes this request and no other.
    bool deliver(const QpPacket& request) {
        const PredictedResponder::Reaction& reaction = target_.receive(request);
        if (reaction.is_kept) note_early_packet(qp_, request, remarks_);
        if (reaction.sequence_nak) on_nak(*reaction.sequence_nak, request);
        if (reaction.executed.size() > 1) {
            execute_together(reaction.executed);
        } else if (!reaction.executed.empty()) {
            note_memory(request);
        }
        return reaction.executed.size() == 1;
    }

    void on_nak(RelativePsn psn, const QpPacket& cause) {
        due_naks_.erase(psn);
        if (recorded_naks_.contains(psn)) return;
        if (psn >= unanswered_) {
            remarks_.add("expected to diverge: this request follows a gap in the PSNs, and the trace has no NAK for it",
                         cause.frame);
            return;
        }
        insertions_.add(insert_at_, make_response(cause, psn, {.syndrome = Syndrome::sequence_error})).is_optional =
            true;
        remarks_.add(
            "allowed: a sequence NAK that the trace does not have; the peer's may have been lost, or the gap was "
            "filled before the peer saw it",
            cause.frame);
    }

    /// The target's memory cannot be changed between these requests. So if one of them reads what an earlier one has
    /// used, it cannot be given its own data.
    void execute_together(std::span<const QpPacket* const> requests) {
        IntervalSet<std::uint64_t> used;
        for (const QpPacket* request : requests) {
            QpPacket& executed = insertions_.add(insert_at_, *request);
            executed.is_withheld = executed.is_executed = true;
            note_memory(*request);
            const auto [first, end] = message_memory_;
            if (request->is_rd_atomic() && used.count(first, end) > 0)
                unknown_data_.add(request->psn, qp_.end_of(*request));
            used.add(first, end);
        }
    }

    void note_memory(const QpPacket& request) {
        if (!request.opcode().starts_message()) return;
        const Headers& headers = request.headers();
        message_memory_ = {headers.address,
                           headers.address + (request.opcode().is_atomic() ? atomic_size : headers.length)};
    }

    void mark_unknown_data() {
        for (QpPacket& packet : qp_.packets) {
            packet.has_unknown_data = packet.is(Role::response, peers) && unknown_data_.contains(packet.psn) &&
                                      packet.opcode().operation != Operation::acknowledge;
            if (packet.has_unknown_data && !packet.is_ignored)
                remarks_.add(
                    "not compared: the data for READs and atomics that overtook another request for the same memory",
                    packet.frame);
        }
    }

    /// A responder must repeat a response only for a duplicate.
    void await(QpPacket& response) {
        if (response.is_optional) return;
        const int sent = target_.times_sent(response);
        const int earlier = count(response);
        response.is_ignored = earlier > 0 && earlier >= sent;
        if (sent == 0 && !response.is_ignored)
            early_responses_.emplace(Turn{response.psn, response.is_answer(Answer::ack)}, &response);
        if (const auto nak = due_naks_.find(response.psn);
            nak != due_naks_.end() && response.is_answer(Answer::sequence_nak))
            nak->second = true;
    }

    /// Returns how many like it the trace has had before. Any number of ACKs can be awaited.
    int count(const QpPacket& response) {
        if (response.is_plain_ack()) return 0;
        if (response.is_answer(Answer::ack)) {
            const bool is_first = !data_seen_.contains(response.psn);
            data_seen_.add(response.psn, response.psn + 1);
            return is_first ? 0 : ++others_seen_[{response.psn, Answer::ack}];
        }
        return others_seen_[{response.psn, response.body.answer()}]++;
    }

    /// Sends what the target needs in order to get as far as the peer.
    void catch_up() {
        for (move_early_responses(); send_owed(); move_early_responses()) {
        }
    }

    bool send_owed() {
        const RelativePsn expected = target_.expected_psn();
        while (!owed_.empty() && owed_.begin()->first < expected) {
            // A request for the rest of a READ is never the expected one, but it must still not come early.
            const Owed passed = owed_.extract(owed_.begin()).mapped();
            if (passed.why == sent_in_psn_order && !passed.request->is_withheld) send(passed);
        }
        if (const auto nak = due_naks_.find(expected); nak != due_naks_.end()) {
            if (!nak->second) return false;
            due_naks_.erase(nak);
            QpPacket& cause = cause_for_nak(expected);
            const auto owed = owed_.find(cause.psn);
            send(owed != owed_.end() ? owed->second : Owed{&cause, sent_again});
            return true;
        }
        if (owed_.empty() || owed_.begin()->first != expected || !is_needed(expected)) return false;
        send(owed_.begin()->second);
        return true;
    }

    /// A later request. If the target keeps it, it should be one that needs no NAK of its own.
    QpPacket& cause_for_nak(RelativePsn psn) {
        const auto later = requests_.above(psn);
        const auto found = std::ranges::find_if(later, [&](const auto& it) { return !due_naks_.contains(it.first); });
        const bool is_kept = qp_.channel.ordering != Ordering::go_back_n;
        return qp_.packets[(is_kept && found != later.end() ? *found : later.front()).second];
    }

    void send(const Owed& owed) {
        QpPacket copy = *owed.request;
        owed.request->is_withheld |= owed.why == sent_in_psn_order;
        remarks_.add(owed.why, copy.frame);
        copy.is_withheld = false;
        copy.is_executed = deliver(*owed.request);
        insertions_.add(insert_at_, std::move(copy));
    }

    /// A response that the target never sends keeps its place, where the replay will report it.
    void move_early_responses() {
        const Turn now{target_.expected_psn(), false};
        for (auto next = early_responses_.begin(); next != early_responses_.end() && next->first <= now;) {
            QpPacket& response = *next->second;
            const bool is_sent = target_.times_sent(response) > 0;
            if (is_sent) {
                insertions_.add(insert_at_, response);
                response.is_ignored = true;
            }
            next = is_sent || next->first < now ? early_responses_.erase(next) : std::next(next);
        }
    }

    QpTrace& qp_;
    RelativePsn unanswered_;
    Remarks& remarks_;
    PredictedResponder target_;
    PsnIndex requests_;
    std::set<RelativePsn> recorded_naks_;
    std::map<RelativePsn, bool> due_naks_;  ///< that the target has yet to send, and whether the trace has got to them
    std::map<RelativePsn, Owed> owed_;
    std::multimap<Turn, QpPacket*> early_responses_;  ///< that the target has had no cause to send yet
    IntervalSet<RelativePsn> data_seen_;
    std::map<std::pair<RelativePsn, Answer>, int> others_seen_;
    std::pair<std::uint64_t, std::uint64_t> message_memory_;  ///< the addresses of the latest executed message
    IntervalSet<RelativePsn> unknown_data_;
    Insertions insertions_;
    std::size_t insert_at_ = 0;
};

/// If each request is the next one, and each response is positive and follows its request once, nothing has to move.
/// Returns the PSN after the last request in that case.
std::optional<RelativePsn> end_if_in_order(const QpTrace& qp) {
    RelativePsn expected = 0;
    RelativePsn answered = 0;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, ours)) {
            if (packet.psn != expected || packet.is_withheld || !packet.is_valid()) return std::nullopt;
            expected = qp.end_of(packet);
        } else if (packet.is(Role::response, peers)) {
            if (!packet.is_answer(Answer::ack) || packet.psn < answered || packet.psn >= expected) return std::nullopt;
            answered = packet.psn + 1;
        }
    }
    return expected;
}

}  // namespace

RelativePsn order_requests(QpTrace& qp, RelativePsn unanswered, Remarks& remarks) {
    const auto end = end_if_in_order(qp);
    if (!end) return RequestOrder{qp, unanswered, remarks}.run();
    for (QpPacket& packet : qp.packets) packet.is_executed = packet.is(Role::request, ours);
    return *end;
}

}  // namespace rdmascope::replay
