#include "replay/planner/peer/memory_budget.hpp"

#include "replay/plan/remarks.hpp"

namespace rdmascope::replay {

void MemoryBudget::take(std::uint64_t bytes, FrameNumber frame) {
    if (bytes > limit_ - taken_)
        refuse(frame, fmt::format("the target would need more than {} MiB of registered memory; raise --memory-limit, "
                                  "or replay less with --connection",
                                  limit_ >> 20));
    taken_ += bytes;
}

}  // namespace rdmascope::replay
