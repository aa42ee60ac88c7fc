// A large replay fills a gigabyte. In pages of 4 KiB, the faults take longer than the playing.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <vector>

namespace rdmascope::replay {

inline constexpr std::size_t huge_page_size = std::size_t{2} << 20;

/// For memory that is yet to be touched. It is only a hint, which the kernel may ignore.
inline void prefer_huge_pages(void* memory, std::size_t size) {
    if (std::align(huge_page_size, huge_page_size, memory, size) != nullptr)
        madvise(memory, size - size % huge_page_size, MADV_HUGEPAGE);
}

template <typename Item>
void reserve_in_huge_pages(std::vector<Item>& items, std::size_t count) {
    items.reserve(count);
    prefer_huge_pages(items.data(), items.capacity() * sizeof(Item));
}

}  // namespace rdmascope::replay
