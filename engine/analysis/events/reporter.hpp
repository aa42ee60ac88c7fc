// Where the layers send what they conclude about one flow.
#pragma once

#include "engine/analysis/events/limits.hpp"
#include "engine/analysis/events/sink.hpp"
#include "engine/analysis/events/stack_rules.hpp"

namespace rdmascope {

/// What followed a packet that a receiver should drop.
enum class Reaction : std::uint8_t {
    response,        ///< an ACK, a response, or any other NAK than a sequence error
    sequence_nak,    ///< for its PSN
    retransmission,  ///< of the packet, or of the request that it answers
    new_request,     ///< the packet is a response, and its requester has gone on
};

class Reporter {
public:
    Reporter(Sink& sink, FlowId flow) : sink_{sink}, flow_{flow} {}
    virtual ~Reporter() = default;

    Sink& sink() const { return sink_; }
    FlowId flow() const { return flow_; }

    virtual void raise(const Finding& finding) = 0;

    /// For a finding that compares a response with a request, and so holds only if the QPs are rightly paired.
    virtual void raise_if_paired_for_sure(const Finding& finding) = 0;

    /// Each is noted once for a flow.
    virtual void note(rules::Quirk quirk, const Moment& at) = 0;

    /// For a packet that a receiver should drop.
    virtual void settle(FrameNumber frame, Reaction reaction) = 0;

    /// The likeliest cause so far of the NAK or retransmission in `frame`.
    virtual void explain(FrameNumber frame, Cause cause, bool is_final) = 0;

    /// A request waited far longer than is usual on its connection.
    virtual void stalled(const Moment& from, Time until) = 0;

private:
    Sink& sink_;
    FlowId flow_;
};

}  // namespace rdmascope
