// The steps of a plan that a player has in memory: the batch that it plays, the one before, and some that follow.
#pragma once

#include <deque>

#include "replay/plan/step_reader.hpp"

namespace rdmascope::replay {

class StepQueue {
public:
    /// Is called for each step as it is read, with its place in the plan.
    using OnRead = std::function<void(std::size_t, const Step&)>;

    StepQueue(const Plan& plan, OnRead on_read);

    /// Null at the end of the batch.
    const Step* present() const { return rest_.empty() ? nullptr : &rest_.front(); }
    std::span<const Step> rest_of_batch() const { return rest_; }
    std::size_t index() const { return index_; }

    void advance() {
        latest_frame_ = rest_.front().frame;
        rest_ = rest_.subspan(1);
        ++index_;
    }

    bool is_in_last_batch() const { return playing_ + 1 >= batches_.size(); }
    std::size_t batch_start() const { return batch_start_; }

    /// The batch before the present one. next_batch() frees it.
    std::span<const Step> old_steps() const;
    void next_batch();

    std::size_t steps_read() const { return steps_read_; }
    FrameNumber latest_frame() const { return latest_frame_; }
    double progress() const;

private:
    void begin_batch();
    void read_ahead();

    StepReader reader_;
    OnRead on_read_;
    std::deque<StepBatch> batches_;
    std::size_t playing_ = 0;  ///< in `batches_`
    std::size_t batch_start_ = 0;
    std::size_t index_ = 0;
    std::span<const Step> rest_;
    std::size_t steps_read_ = 0;
    FrameNumber horizon_ = 0;
    FrameNumber latest_frame_ = 0;  ///< of the step before the present one
    double earlier_progress_ = 0;
};

}  // namespace rdmascope::replay
