#include "replay/planner/memory_budget.hpp"

#include "engine/endpoint/qp/memory.hpp"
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

std::uint64_t TouchedPages::add(std::uint64_t first_address, std::uint64_t end_address) {
    if (first_address == end_address) return 0;
    std::uint64_t first = first_address / Region::page_size;
    std::uint64_t end = (end_address - 1) / Region::page_size + 1;
    auto run = runs_.upper_bound(first);
    if (run != runs_.begin() && std::prev(run)->second >= first) --run;
    if (run != runs_.end() && run->first <= first && run->second >= end) return 0;

    std::uint64_t known = 0;
    for (; run != runs_.end() && run->first <= end; run = runs_.erase(run)) {
        known += run->second - run->first;
        first = std::min(first, run->first);
        end = std::max(end, run->second);
    }
    runs_.emplace_hint(run, first, end);
    return (end - first - known) * Region::page_size;
}

}  // namespace rdmascope::replay
