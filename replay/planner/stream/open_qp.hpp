// A QP whose packets are still being read. It plans them a stretch at a time, and keeps what one stretch must know
// about those before it.
#pragma once

#include "replay/planner/stream/sequence.hpp"
#include "replay/planner/stream/stretch.hpp"

namespace rdmascope::replay {

/// A long trace has millions of stretches, so their memory is used again while it is still in the processor's cache.
class SpareStretches {
public:
    /// It has no packets. Its other members are those of an earlier use.
    std::unique_ptr<QpTrace> take();
    void give_back(std::unique_ptr<QpTrace> stretch);

private:
    std::vector<std::unique_ptr<QpTrace>> spare_;
};

/// What the QPs of a trace share.
struct PlanningContext {
    const Trace& trace;
    const PlanOptions& options;
    Remarks& remarks;
    std::size_t budget = 0;  ///< for the packets that the present window may still generate, in bytes
    SpareStretches spare;
};

class OpenQp {
public:
    OpenQp(const Channel& channel, const ConnectionSummary* summary, const Trace& trace);

    Service service() const { return channel_.service; }

    void add(TracePacket&& packet, Role role, SpareStretches& spare);

    /// The next stretch takes all waiting packets. A UD QP may go on after that, since it has a connection with each QP
    /// that it talks to.
    void end();

    /// The first packet that is not planned yet, or 0.
    FrameNumber first_waiting_frame() const { return waiting_ ? waiting_->packets.front().frame : 0; }

    /// The waiting packets in (`after`, `last`] have waited so long that they must keep no other memory alive.
    void detach_packets(FrameNumber after, FrameNumber last);

    /// Plans as many of the waiting packets as can be planned without the later ones. Null if that leaves no packet to
    /// replay.
    std::unique_ptr<QpTrace> plan_stretch(PlanningContext& context);

private:
    void begin_stretch(QpTrace& stretch);
    void plan(QpTrace& stretch, const StretchEnds& ends, PlanningContext& context);
    void choose_connection_setup(QpTrace& stretch, PeerKind peer, Remarks& remarks);
    void number_datagrams(QpTrace& stretch);
    void count_from_start_of_plan(QpTrace& stretch);

    Channel channel_;
    const ConnectionSummary* summary_;
    QpFacts facts_;
    std::unique_ptr<QpTrace> waiting_;  ///< null if no packet waits
    std::array<SequenceNumbering, 2> numberings_{SequenceNumbering{peers}, SequenceNumbering{ours}};
    std::optional<std::string_view> why_without_cm_;
    RelativePsn datagrams_ = 0;    ///< of the peer
    std::uint64_t responses_ = 0;  ///< that we send
    bool may_have_cut_ = false;    ///< a packet has come that may end a stretch
    bool has_ended_ = false;
    bool has_planned_ = false;
    bool peer_has_spoken_ = false;
};

}  // namespace rdmascope::replay
