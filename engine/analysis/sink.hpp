// What the analyser tells a front end.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope {

/// One direction of a connection: the packets from one host to one QP.
enum class FlowId : std::uint32_t {};

/// Whom a packet belongs to. A CM message names its connection. Other packets name their flow, whose
/// connection may be known only later. RD and vendor packets have neither.
struct Owner {
    std::optional<FlowId> flow;
    std::optional<ConnectionId> connection;
};

struct PacketEvent {
    Observed observed;  ///< as it was sent, if its ICRC points at one flipped bit
    Owner owner;
    FrameNumber copy_of = 0;             ///< the frame of which this is a mirror copy
    bool may_be_copy = false;            ///< it has a recent frame's bytes, but a recovery would explain that too
    bool follows_copies = false;         ///< the capture has shown mirror copies
    std::optional<FrameNumber> resends;  ///< for a retransmission, the frame that it repeats; 0 if that is not known
};

/// Every event is optional. What an event refers to lasts only for the call.
class Sink {
public:
    virtual ~Sink() = default;

    /// Once for each RDMA packet, in capture order.
    virtual void packet(const PacketEvent& /*event*/) {}

    /// In place of that, for each RDMA packet that is an sFlow sample. One frame may hold several.
    virtual void sampled(const Observed& /*sample*/) {}

    /// The flow's packets, earlier ones too, belong to this connection.
    virtual void joined(FlowId /*flow*/, ConnectionId /*connection*/) {}

    /// A request has its answer. One answer may serve many requests, and may be the earlier frame.
    virtual void answered(FrameNumber /*request*/, FrameNumber /*answer*/) {}

    /// A message is complete, this long after its first packet was first sent. `request` is its last packet.
    virtual void completed(FrameNumber /*request*/, FrameNumber /*answer*/, Duration /*latency*/) {}

    /// A finding as first raised. Its severity, cause and connection may still change; it is never withdrawn.
    virtual void suspected(const Finding& /*finding*/) {}

    /// A finding in its final form, once. Findings come in frame order, but for those that name a frame
    /// long past.
    virtual void found(const Finding& /*finding*/) {}
};

}  // namespace rdmascope
