// Where a stream's conclusions go.
#pragma once

#include "engine/analysis/rules/stack_rules.hpp"

namespace rdmascope {

class Reporter {
public:
    virtual ~Reporter() = default;

    virtual void raise(const Finding& finding) = 0;

    /// For a finding that compares a response with a request, and so holds only if the QPs are rightly paired.
    virtual void raise_if_paired_for_sure(const Finding& finding) = 0;

    /// Each is noted once for a flow.
    virtual void note(rules::Quirk quirk, const Moment& at) = 0;

    /// The fate of a packet with a wrong checksum.
    virtual void settle(FrameNumber frame, Evidence evidence) = 0;

    /// The likeliest cause so far of the NAK or resend in `frame`.
    virtual void explain(FrameNumber frame, Cause cause, bool is_final) = 0;

    virtual void answered(FrameNumber request, FrameNumber answer) = 0;
    virtual void completed(FrameNumber request, FrameNumber answer, Duration latency) = 0;

    /// A request waited far longer than its connection is used to.
    virtual void stalled(const Moment& from, Time until) = 0;
};

}  // namespace rdmascope
