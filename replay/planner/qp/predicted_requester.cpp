#include "replay/planner/qp/predicted_requester.hpp"

#include <limits>

namespace rdmascope::replay {

PredictedRequester::PredictedRequester(const QpTrace& qp, std::size_t depth)
    : keeps_early_responses_{qp.channel.ordering != Ordering::go_back_n}, depth_{depth} {
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, peers) && packet.is_rd_atomic())
            rd_atomics_.emplace_back(packet.psn, qp.end_of(packet));
    }
    if (!std::ranges::is_sorted(rd_atomics_)) std::ranges::sort(rd_atomics_);
    // A retransmission, even of the rest of a READ, ends where the first copy does.
    const auto copies = std::ranges::unique(rd_atomics_, {}, [](const auto& psns) { return psns.second; });
    rd_atomics_.erase(copies.begin(), copies.end());
}

bool PredictedRequester::receive(const QpPacket& response) {
    if (response.has_faults()) return false;
    const Turn turn = turn_of(response);
    const bool is_kept = keeps_early_responses_ && response.is_answer(Answer::ack) && is_early(turn);
    if (is_kept) kept_.insert(turn);
    accept(turn, response.opcode().operation != Operation::acknowledge);
    while (!kept_.empty() && !is_early(*kept_.begin())) {
        const Turn next = kept_.extract(kept_.begin()).value();
        accept(next, !next.second);
    }
    return is_kept;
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
