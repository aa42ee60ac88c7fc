#include "replay/plan/huge_pages.hpp"

#include <sys/mman.h>

#include <system_error>

namespace rdmascope::replay {
namespace {

/// MADV_POPULATE_WRITE, which older headers lack. It changes no byte, and Linux before 5.14 refuses it.
constexpr int populate = 23;

}  // namespace

void prefer_huge_pages(void* memory, std::size_t size) {
    if (std::align(huge_page_size, huge_page_size, memory, size) != nullptr)
        madvise(memory, size - size % huge_page_size, MADV_HUGEPAGE);
}

std::jthread provide_pages(void* memory, std::size_t size) {
    if (std::align(huge_page_size, 2 * huge_page_size, memory, size) == nullptr) return {};
    try {
        return std::jthread{[start = static_cast<char*>(memory), size](const std::stop_token& stop) {
            // A page at a time, since the caller cannot map memory during a call.
            for (std::size_t at = 0; at + huge_page_size <= size && !stop.stop_requested(); at += huge_page_size)
                madvise(start + at, huge_page_size, populate);
        }};
    } catch (const std::system_error&) {
        return {};
    }
}

}  // namespace rdmascope::replay
