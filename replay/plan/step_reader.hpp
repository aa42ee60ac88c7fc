// Reads the steps of a plan in batches. For a long trace, another thread makes the next batches meanwhile.
#pragma once

#include "replay/os/producer.hpp"
#include "replay/plan/plan.hpp"

namespace rdmascope::replay {

/// From the first batch on. It throws if the capture has changed. Only one reader of a plan may be at work at a time.
NextBatch batches_of(const Plan& plan);

/// How many batches are worth making before they are needed.
inline std::size_t batches_ahead(const Plan& plan) {
    return plan.make_steps ? 2 : 0;
}

class StepReader : public Producer<StepBatch> {
public:
    explicit StepReader(const Plan& plan) : Producer{batches_of(plan), batches_ahead(plan)} {}
};

template <typename Visit>
void for_each_step(const Plan& plan, Visit visit) {
    for (StepReader reader{plan}; const auto batch = reader.next();) {
        for (const Step& step : batch->steps) visit(step);
    }
}

}  // namespace rdmascope::replay
