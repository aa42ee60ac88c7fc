#include "replay/player/step_queue.hpp"

#include <cmath>

namespace rdmascope::replay {

StepQueue::StepQueue(const Plan& plan, OnRead on_read) : reader_{plan}, on_read_{std::move(on_read)} {
    begin_batch();
}

std::span<const Step> StepQueue::old_steps() const {
    return playing_ > 0 ? batches_.front().steps : std::span<const Step>{};
}

void StepQueue::next_batch() {
    earlier_progress_ = batches_[playing_].extent.progress;
    batch_start_ = index_;
    if (playing_ > 0) {
        reader_.give_back(std::move(batches_.front()));
        batches_.pop_front();
    }
    playing_ = 1;
    begin_batch();
}

void StepQueue::begin_batch() {
    read_ahead();
    if (!batches_.empty()) rest_ = batches_[playing_].steps;
}

/// An application may run ahead of the trace, so one more batch is always read.
void StepQueue::read_ahead() {
    while (is_in_last_batch() || horizon_ <= batches_[playing_].extent.reach) {
        auto batch = reader_.next();
        if (!batch) return;
        horizon_ = batch->extent.horizon;
        if (batch->steps.empty()) continue;
        for (const Step& step : batches_.emplace_back(std::move(*batch)).steps) on_read_(steps_read_++, step);
    }
}

double StepQueue::progress() const {
    const StepBatch& batch = batches_[playing_];
    const double end = is_in_last_batch() ? 1 : batch.extent.progress;
    return std::lerp(earlier_progress_, end,
                     static_cast<double>(index_ - batch_start_) / static_cast<double>(batch.steps.size()));
}

}  // namespace rdmascope::replay
