#include "replay/plan/step_reader.hpp"

namespace rdmascope::replay {

NextBatch batches_of(const Plan& plan) {
    if (plan.make_steps) return plan.make_steps();
    return [&plan, is_read = false]() mutable {
        return std::exchange(is_read, true) ? std::nullopt : std::optional{StepBatch{plan.steps}};
    };
}

}  // namespace rdmascope::replay
