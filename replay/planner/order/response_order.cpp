#include "replay/planner/order/response_order.hpp"

#include <ranges>

#include "engine/analysis/scoreboard/packets.hpp"
#include "engine/base/interval_set.hpp"
#include "replay/planner/order/predicted_requester.hpp"
#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

class ResponseOrder {
public:
    ResponseOrder(QpTrace& qp, std::span<const RelativePsn> highest_response, std::size_t depth, Remarks& remarks)
        : qp_{qp},
          highest_response_{highest_response},
          remarks_{remarks},
          target_{qp, depth},
          data_{qp.packets, [](const QpPacket& it) {
                    return it.is(Role::response, ours) && it.opcode().operation != Operation::acknowledge &&
                           it.is_valid();
                }} {}

    std::optional<RelativePsn> run() && {
        for (std::size_t at = 0; at < qp_.packets.size(); ++at) {
            if (qp_.packets[at].is(Role::response, ours)) offer(at);
            if (qp_.packets[at].is(Role::request, peers)) await(at);
            catch_up(at + 1, owed_);
            move_early_requests(at + 1);
        }
        std::move(insertions_).apply(qp_.packets);
        return target_.unanswered_psn() < requests_end_ ? std::optional{target_.unanswered_psn()} : std::nullopt;
    }

private:
    using Responses = std::map<PredictedRequester::Turn, QpPacket*>;

    /// Whether no later response does this one's work.
    bool is_needed(std::size_t at) const {
        const QpPacket& response = qp_.packets[at];
        return response.is_plain_ack() ? response.is_valid() && highest_response_[at + 1] < response.psn
                                       : data_.is_last_copy(response.psn, at);
    }

    /// The peer asked for the rest of a READ, but the target need not, or not yet. It would then refuse a First in the
    /// middle.
    bool answers_unsent_resumption(const QpPacket& response) const {
        const RelativePsn psn = response.psn;
        return response.opcode().operation == Operation::read_response && response.opcode().starts_message() &&
               psn >= target_.unanswered_psn() && target_.is_resumed_at(psn) && !awaited_again_.contains(psn) &&
               response.is_valid();
    }

    void offer(std::size_t at) {
        QpPacket& response = qp_.packets[at];
        if (answers_unsent_resumption(response)) set_starts_read(response, false);
        if (response.is_withheld) {
            withheld_.push_back(at);
            return;
        }
        const auto turn = PredictedRequester::turn_of(response);
        const bool is_discarded = qp_.channel.ordering == Ordering::go_back_n && target_.is_early(turn);
        if (is_discarded) set_aside(at);
        if (is_discarded && is_needed(at)) {
            moved_.insert(&response);
        } else if (target_.receive(response)) {
            note_early_packet(qp_, response, remarks_);
        }
    }

    void set_aside(std::size_t at) {
        QpPacket& response = qp_.packets[at];
        if (response.is_answer(Answer::ack) && response.is_valid())
            (is_needed(at) ? owed_ : spare_).try_emplace(PredictedRequester::turn_of(response), &response);
    }

    void await(std::size_t at) {
        QpPacket& request = qp_.packets[at];
        const bool is_new = !seen_.contains(request.psn) && !target_.is_inside_read(request.psn, qp_.end_of(request));
        seen_.add(request.psn, request.psn + 1);
        requests_end_ = std::max(requests_end_, qp_.end_of(request));
        if (is_new) {
            // The peer may have needed a response that the target has not got, or that the capture has out of order.
            if (target_.holds_back(request.psn)) catch_up(at, spare_);
            if (target_.holds_back(request.psn)) early_requests_.emplace(request.psn, &request);
        } else if (!request.is_ignored) {
            await_retransmission(at);
        }
        if (!request.starts_retry) return;
        for (const std::size_t response : std::exchange(withheld_, {})) set_aside(response);
    }

    /// Whether the previous copy of this request is so recent that no timer can have caused it.
    bool follows_copy_at_once(std::size_t at) const {
        const QpPacket& request = qp_.packets[at];
        for (const QpPacket& earlier : std::views::reverse(std::span{qp_.packets}.first(at))) {
            if (request.time - earlier.time >= shortest_usual_timeout) break;
            if (earlier.is(Role::request, peers) && earlier.psn <= request.psn && request.psn < qp_.end_of(earlier))
                return true;
        }
        return false;
    }

    /// In a burst of NAKs and implied NAKs, the peer may react to more of them than the target. To wait for the timer
    /// instead would use up the retries of this QP, and of every other that has a request in flight.
    bool has_cause_to_retransmit(std::size_t at) {
        const RelativePsn psn = qp_.packets[at].psn;
        if (!target_.would_retransmit(psn) || target_.holds_back(psn)) return false;
        return target_.take_reaction(psn) || !target_.has_reacted() || !follows_copy_at_once(at);
    }

    void await_retransmission(std::size_t at) {
        QpPacket& request = qp_.packets[at];
        request.is_ignored = !has_cause_to_retransmit(at);
        if (request.is_ignored) {
            remarks_.add(
                "not required: retransmissions that the target has no cause to send, such as copies that the network "
                "made",
                request.frame);
            return;
        }
        awaited_again_.insert(request.psn);
        if (std::exchange(retried_from_, target_.unanswered_psn()) != target_.unanswered_psn()) retries_ = 0;
        if (++retries_ == max_retry_count + 1)
            remarks_.add(
                "the peer retries more than 7 times in a row, as Linux rxe does; a conforming target gives up, and "
                "stalls",
                request.frame);
    }

    /// A request that the target can never send keeps its place, where the replay will report it.
    void move_early_requests(std::size_t before) {
        while (!early_requests_.empty() && !target_.holds_back(early_requests_.begin()->first)) {
            QpPacket& request = *early_requests_.extract(early_requests_.begin()).mapped();
            insertions_.add(before, request);
            request.is_ignored = true;
        }
    }

    /// Sends these responses, and the owed ones, as far as the target accepts them now.
    void catch_up(std::size_t before, Responses& responses) {
        while (send_first(before, owed_) || send_first(before, responses)) {
        }
    }

    bool send_first(std::size_t before, Responses& responses) {
        if (responses.empty() || target_.is_early(responses.begin()->first)) return false;
        QpPacket& response = *responses.extract(responses.begin()).mapped();
        if (response.psn < target_.unanswered_psn()) return true;
        const bool is_moved = moved_.erase(&response) > 0;
        remarks_.add(is_moved ? sent_in_psn_order : "sent later: responses that the peer got only after its retry",
                     response.frame);
        insertions_.add(before, response).is_withheld = false;
        response.is_withheld |= is_moved;
        target_.receive(response);
        return true;
    }

    QpTrace& qp_;
    std::span<const RelativePsn> highest_response_;
    Remarks& remarks_;
    PredictedRequester target_;
    PsnIndex data_;
    IntervalSet<RelativePsn> seen_;
    RelativePsn requests_end_ = 0;
    std::set<RelativePsn> awaited_again_;
    std::vector<std::size_t> withheld_;  ///< until the peer's next retry
    Responses owed_;                     ///< the target lacks these, and the trace does not have them again
    Responses spare_;                    ///< it lacks these too, but they come again
    std::set<const QpPacket*> moved_;    ///< these are withheld once they have been sent in their turn
    std::map<RelativePsn, QpPacket*> early_requests_;
    RelativePsn retried_from_ = 0;
    int retries_ = 0;  ///< from that PSN
    Insertions insertions_;
};

}  // namespace

std::optional<RelativePsn> order_responses(QpTrace& qp, std::span<const RelativePsn> highest_response,
                                           std::size_t depth, Remarks& remarks) {
    return ResponseOrder{qp, highest_response, depth, remarks}.run();
}

}  // namespace rdmascope::replay
