// Predicts what the target does with our requests. It follows the Responder of the built-in endpoint.
#pragma once

#include <map>
#include <set>

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// The target is set up to send the same RNR NAKs and fatal NAK as the peer.
class PredictedResponder {
public:
    /// What one request makes the target do.
    struct Reaction {
        bool is_kept = false;                   ///< the request is early, and waits for its turn
        std::vector<const QpPacket*> executed;  ///< the request, and then the kept ones that follow it
        std::optional<RelativePsn> sequence_nak;
    };

    /// `unanswered` is the first PSN that the peer did not acknowledge.
    PredictedResponder(const QpTrace& qp, RelativePsn unanswered);

    /// The request must outlive this object. The result lasts until the next call.
    const Reaction& receive(const QpPacket& request);

    RelativePsn expected_psn() const { return expected_; }

    /// Whether the target would execute or keep a request with this PSN now.
    bool would_accept(RelativePsn psn) const { return psn == expected_ || (psn > expected_ && can_keep(psn)); }

    /// Whether the target would discard a request with this PSN now, and send a NAK.
    bool would_nak(RelativePsn psn) const { return psn > expected_ && !has_asked_ && !can_keep(psn); }

    /// Whether the peer has sent more RNR NAKs for this PSN than the target so far.
    bool owes_rnr_nak(RelativePsn psn) const;

    /// How often the target has sent this response of the peer so far.
    int times_sent(const QpPacket& response) const;

private:
    bool can_keep(RelativePsn psn) const;
    void execute(const QpPacket& request);
    void execute_kept();
    void ask_for_expected();

    const QpTrace& qp_;
    RelativePsn unanswered_;
    std::size_t kept_results_;
    std::map<RelativePsn, int> due_rnr_naks_;
    std::optional<RelativePsn> fatal_nak_;

    RelativePsn expected_ = 0;
    bool has_asked_ = false;  ///< for the expected PSN
    bool has_failed_ = false;
    std::map<RelativePsn, const QpPacket*> kept_;
    std::vector<RelativePsn> latest_rd_atomics_;          ///< whose results answer duplicates
    std::map<std::pair<RelativePsn, Answer>, int> sent_;  ///< NAKs, and the responses to duplicates of atomics
    Reaction reaction_;
};

}  // namespace rdmascope::replay
