#pragma once

#include <cstddef>

namespace rdmascope {

/// Asks the processor to bring this memory into its cache. It changes no result, and the address need not be valid.
[[gnu::always_inline]] inline void prefetch(const void* start, std::size_t size) {
    constexpr std::size_t cache_line_size = 64;
#pragma GCC unroll 16
    for (std::size_t at = 0; at < size; at += cache_line_size) __builtin_prefetch(static_cast<const char*>(start) + at);
    asm volatile("");  // else g++ finds no effect in a function that only prefetches, and drops the calls to it
}

}  // namespace rdmascope
