#include "replay/planner/order/predicted_requester.hpp"

#include <limits>

namespace rdmascope::replay {

PredictedRequester::PredictedRequester(const QpTrace& qp, std::size_t depth)
    : ordering_{qp.channel.ordering}, depth_{depth} {
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, peers) && packet.is_rd_atomic())
            rd_atomics_.emplace_back(packet.psn, qp.end_of(packet));
    }
    if (!std::ranges::is_sorted(rd_atomics_)) std::ranges::sort(rd_atomics_);
    // A retransmission, even of the rest of a READ, ends where the first copy does.
    std::size_t distinct = 0;
    for (const auto& psns : rd_atomics_) {
        if (distinct == 0 || psns.second != rd_atomics_[distinct - 1].second) {
            rd_atomics_[distinct++] = psns;
        } else if (psns.first != rd_atomics_[distinct - 1].first) {
            resumptions_.insert(psns.first);
        }
    }
    rd_atomics_.resize(distinct);
}

bool PredictedRequester::receive(const QpPacket& response) {
    if (response.has_faults()) return false;
    const Turn turn = turn_of(response);
    const bool was_early = is_early(turn);
    const bool is_stale = response.psn < unanswered_;
    const bool is_kept = ordering_ != Ordering::go_back_n && response.is_answer(Answer::ack) && was_early;
    if (is_kept) kept_.insert(turn);
    accept(turn, response.opcode().operation != Operation::acknowledge);
    if (!is_stale && (was_early || !response.is_answer(Answer::ack))) react(response, was_early);
    while (!kept_.empty() && !is_early(*kept_.begin())) {
        const Turn next = kept_.extract(kept_.begin()).value();
        accept(next, !next.second);
    }
    return is_kept;
}

void PredictedRequester::react(const QpPacket& response, bool was_early) {
    if (was_early && (ordering_ == Ordering::any_order || std::exchange(retried_gap_, unanswered_) == unanswered_))
        return;
    const bool is_selective =
        ordering_ == Ordering::selective_repeat && (was_early || response.is_answer(Answer::sequence_nak));
    reaction_ = {unanswered_, is_selective ? unanswered_ + 1 : std::numeric_limits<RelativePsn>::max()};
    has_reacted_ = true;
}

bool PredictedRequester::take_reaction(RelativePsn psn) {
    const auto [first, end] = std::exchange(reaction_, {});
    return first <= psn && psn < end;
}

bool PredictedRequester::is_inside_read(RelativePsn psn, RelativePsn end) const {
    const auto next = std::ranges::lower_bound(rd_atomics_, psn, {}, [](const auto& psns) { return psns.first; });
    return next != rd_atomics_.begin() && end <= std::prev(next)->second;
}

RelativePsn PredictedRequester::first_missing_data() const {
    return first_open_ < rd_atomics_.size() ? std::max(rd_atomics_[first_open_].first, unanswered_)
                                            : std::numeric_limits<RelativePsn>::max();
}

/// Even an early response acknowledges the SENDs and WRITEs before the missing data.
void PredictedRequester::accept(Turn turn, bool has_data) {
    const auto [psn, is_plain_ack] = turn;
    const RelativePsn end = is_early(turn) ? first_missing_data() : psn + (is_plain_ack || has_data ? 1 : 0);
    unanswered_ = std::max(unanswered_, end);
    while (first_open_ < rd_atomics_.size() && rd_atomics_[first_open_].second <= unanswered_) ++first_open_;
}

}  // namespace rdmascope::replay
