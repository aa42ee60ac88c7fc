// Predicts which of our responses the target accepts. It follows the Requester of the built-in endpoint.
#pragma once

#include <set>

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

class PredictedRequester {
public:
    /// The order in which a requester needs responses: by PSN, and the data for a PSN before its ACK.
    using Turn = std::pair<RelativePsn, bool>;
    static Turn turn_of(const QpPacket& response) { return {response.psn, response.is_plain_ack()}; }

    /// `depth` is how many READs and atomics may be in flight.
    PredictedRequester(const QpTrace& qp, std::size_t depth);

    /// The first PSN that the target has no response for.
    RelativePsn unanswered_psn() const { return unanswered_; }

    /// Whether a response jumps past a missing READ or atomic response.
    bool is_early(Turn turn) const { return first_missing_data() < turn.first + (turn.second ? 1 : 0); }

    /// Returns whether the response is early, and the target keeps it.
    bool receive(const QpPacket& response);

    /// Whether these PSNs all belong to the responses of one READ, and not to its first.
    bool is_inside_read(RelativePsn psn, RelativePsn end) const;

    /// Whether the peer asked for the rest of a READ from this PSN on, at any time.
    bool is_resumed_at(RelativePsn psn) const { return resumptions_.contains(psn); }

    /// Whether the target needs a response before it may send this PSN.
    bool holds_back(RelativePsn psn) const {
        return depth_ < rd_atomics_.size() - first_open_ && psn >= rd_atomics_[first_open_ + depth_].first;
    }

    /// Whether the target retransmits from this PSN when its timer runs out.
    bool would_retransmit(RelativePsn psn) const {
        return psn == unanswered_ || (psn > unanswered_ && !is_inside_read(psn, psn + 1));
    }

    /// Whether a NAK or an implied NAK has made the target retransmit at all.
    bool has_reacted() const { return has_reacted_; }

    /// Whether it has retransmitted this PSN for one of those since the previous call.
    bool take_reaction(RelativePsn psn);

private:
    void react(const QpPacket& response, bool was_early);
    RelativePsn first_missing_data() const;
    void accept(Turn turn, bool has_data);

    Ordering ordering_;
    std::size_t depth_;
    std::vector<std::pair<RelativePsn, RelativePsn>> rd_atomics_;  ///< the first and the end PSN of each, in order
    std::size_t first_open_ = 0;                                   ///< among those
    std::set<RelativePsn> resumptions_;
    RelativePsn unanswered_ = 0;
    std::set<Turn> kept_;
    std::optional<RelativePsn> retried_gap_;        ///< it takes only one implied NAK for each
    std::pair<RelativePsn, RelativePsn> reaction_;  ///< the first and the end PSN of its latest retry without the timer
    bool has_reacted_ = false;
};

}  // namespace rdmascope::replay
