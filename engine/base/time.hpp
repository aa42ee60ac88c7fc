#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace rdmascope {

/// Since the epoch in a capture; since any fixed start for an endpoint, whose caller owns the clock.
using Time = std::chrono::nanoseconds;
using Duration = std::chrono::nanoseconds;

/// It stops at a year, since a damaged capture can have decades between two frames.
constexpr Duration multiplied(Duration duration, std::int64_t factor) {
    constexpr Duration longest = std::chrono::years{1};
    return std::clamp(duration, -longest / factor, longest / factor) * factor;
}

}  // namespace rdmascope
