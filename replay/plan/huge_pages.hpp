// A large replay fills hundreds of megabytes. In pages of 4 KiB, the faults take longer than the playing.
#pragma once

#include <memory>
#include <thread>
#include <vector>

namespace rdmascope::replay {

inline constexpr std::size_t huge_page_size = std::size_t{2} << 20;

/// For memory that is yet to be touched. It is only a hint, which the kernel may ignore.
void prefer_huge_pages(void* memory, std::size_t size);

/// Has another core take the faults of much such memory, until the result is gone. The caller may use it meanwhile.
[[nodiscard]] std::jthread prefault_in_background(void* memory, std::size_t size);

template <typename Item>
void reserve_in_huge_pages(std::vector<Item>& items, std::size_t count) {
    items.reserve(count);
    prefer_huge_pages(items.data(), items.capacity() * sizeof(Item));
}

}  // namespace rdmascope::replay
