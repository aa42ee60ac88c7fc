#include "replay/planner/memory_budget.hpp"

#include "replay/plan/remarks.hpp"

namespace rdmascope::replay {

void MemoryBudget::take(std::uint64_t bytes, FrameNumber frame) {
    if (bytes > limit_ - taken_)
        refuse(frame,
               fmt::format("with it the peer needs over {} MiB of registered memory; --memory-limit allows more, "
                           "and --connection needs less",
                           limit_ >> 20));
    taken_ += bytes;
}

}  // namespace rdmascope::replay
