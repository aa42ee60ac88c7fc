// Asks for memory some packets before it is needed, so that the cache misses of several packets overlap.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rdmascope {

inline constexpr std::size_t cache_line_size = 64;

/// The range need not exist.
[[gnu::always_inline]] inline void prefetch(const void* start, std::size_t size) {
    const auto address = reinterpret_cast<std::uintptr_t>(start);
#pragma GCC unroll 16
    for (std::size_t at = 0; at < size; at += cache_line_size)
        __builtin_prefetch(reinterpret_cast<const void*>(address + at));  // NOLINT(performance-no-int-to-ptr)
    asm volatile("");  // else g++ finds no effect in a function that only prefetches, and drops the calls to it
}

template <typename Object>
[[gnu::always_inline]] inline void prefetch(const Object& object) {
    prefetch(&object, sizeof object);
}

}  // namespace rdmascope
