// Holds a replay to the memory that it may register, before any of that is allocated.
#pragma once

#include <map>

#include "engine/wire/frame.hpp"

namespace rdmascope::replay {

inline constexpr std::uint64_t usual_memory_limit = std::uint64_t{16} << 30;

class MemoryBudget {
public:
    explicit MemoryBudget(std::uint64_t limit) : limit_{limit} {}

    /// Throws, naming the frame, once the sum is past the limit.
    void take(std::uint64_t bytes, FrameNumber frame);

private:
    std::uint64_t limit_;
    std::uint64_t taken_ = 0;
};

/// The pages that some ranges of addresses touch.
class TouchedPages {
public:
    /// Returns the size of those that are new.
    std::uint64_t add(std::uint64_t first_address, std::uint64_t end_address);

private:
    std::map<std::uint64_t, std::uint64_t> runs_;  ///< from the first page to the end; no two meet
};

}  // namespace rdmascope::replay
