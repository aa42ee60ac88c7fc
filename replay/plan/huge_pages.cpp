#include "replay/plan/huge_pages.hpp"

#include <sys/mman.h>

#include <system_error>

#include "replay/os/helper_thread.hpp"

// It changes no byte. Linux before 5.14 refuses it, and the faults are then taken as usual.
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

namespace rdmascope::replay {

void prefer_huge_pages(void* memory, std::size_t size) {
    if (std::align(huge_page_size, huge_page_size, memory, size) != nullptr)
        madvise(memory, size - size % huge_page_size, MADV_HUGEPAGE);
}

std::jthread prefault_in_background(void* memory, std::size_t size) {
    if (std::align(huge_page_size, 2 * huge_page_size, memory, size) == nullptr) return {};
    try {
        return start_helper([start = static_cast<char*>(memory), size](const std::stop_token& stop) {
            // A page at a time, since each call holds mmap_lock, and so keeps the heap from growing.
            for (std::size_t at = 0; at + huge_page_size <= size && !stop.stop_requested(); at += huge_page_size)
                madvise(start + at, huge_page_size, MADV_POPULATE_WRITE);
        });
    } catch (const std::system_error&) {
        return {};
    }
}

}  // namespace rdmascope::replay
