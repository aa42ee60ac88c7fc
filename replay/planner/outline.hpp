// Plans a raw replay without keeping its packets. The first pass over the capture records which frames to send and
// which of them are damaged. The second pass turns each frame into a step just before it is sent.
#pragma once

#include "replay/plan/plan.hpp"
#include "replay/plan/remarks.hpp"
#include "replay/planner/trace/trace.hpp"

namespace rdmascope::replay {

class Outline final : public Sink {
public:
    Outline(std::optional<Address> our_host, std::optional<Address> peer) : hosts_{our_host, peer} {}

    void packet(const PacketEvent& event) override;
    void found(const Finding& finding) override;

    /// Call this when the analyser has finished. The plan has no steps. Throws if our host sends nothing.
    const Plan& finish(Remarks& remarks);

    /// It has the hosts, and no packets.
    const Trace& trace() const { return trace_; }
    std::uint64_t steps() const { return steps_; }
    std::size_t largest_transport() const { return largest_transport_; }
    FrameNumber largest_frame() const { return largest_frame_; }

    /// Calls `visit` if the frame is one to send.
    void with_step_for(const Frame& frame, const std::function<void(const Step&)>& visit) const;

private:
    struct Damage {
        std::size_t flipped_at = 0;
        std::uint8_t flipped_bit = 0;
        std::vector<const Rule*> errors;
    };

    bool is_sent(FrameNumber frame) const { return frame < is_sent_.size() && is_sent_[frame]; }

    HostPair hosts_;
    std::vector<bool> is_sent_;  ///< by frame
    std::map<FrameNumber, Damage> damage_;
    std::uint64_t steps_ = 0;
    std::size_t largest_transport_ = 0;
    FrameNumber largest_frame_ = 0;
    Remarks remarks_;
    Trace trace_;
    Plan plan_;
};

}  // namespace rdmascope::replay
