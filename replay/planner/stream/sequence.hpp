// One requester's PSNs on a QP: how the plan numbers them.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// The index counts from the first PSN that the analysis saw. The plan counts from the PSN that CM agreed on, or else
/// from the first message that the capture has from its beginning.
class SequenceNumbering {
public:
    explicit SequenceNumbering(bool requester) : requester_{requester} {}

    /// Makes the PSNs count from the start of the stretch, and drops messages that began before the capture. `end` is
    /// the index's PSN at which the stretch was cut, if it was.
    void enter(QpTrace& stretch, std::optional<RelativePsn> end, Remarks& remarks);

    /// Makes them count from the start of the plan.
    void leave(QpTrace& stretch) const;

    /// Whether the plan knows where the sequence starts.
    bool has_begun() const { return origin_ || agreed_start_; }

private:
    void find_origin(QpTrace& stretch, Remarks& remarks);

    bool requester_;
    std::optional<Psn> agreed_start_;
    std::optional<RelativePsn> origin_;  ///< the index's number for the plan's PSN 0
    RelativePsn next_ = 0;               ///< the plan's PSN at which the next stretch starts
};

}  // namespace rdmascope::replay
