#include "engine/analysis/huge_pages.hpp"

#include <sys/mman.h>

namespace rdmascope {
namespace {

class HugePageResource final : public std::pmr::memory_resource {
    static constexpr std::size_t huge_page_size = std::size_t{2} << 20;

    static std::align_val_t alignment_for(std::size_t size, std::size_t least) {
        return std::align_val_t{size >= huge_page_size ? huge_page_size : least};
    }

    void* do_allocate(std::size_t size, std::size_t alignment) override {
        void* block = ::operator new(size, alignment_for(size, alignment));
        if (size >= huge_page_size) madvise(block, size - size % huge_page_size, MADV_HUGEPAGE);
        return block;
    }

    void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
        ::operator delete(block, alignment_for(size, alignment));
    }

    bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::pmr::memory_resource* huge_page_resource() {
    // Never destroyed: a table in another static object may outlive it.
    static auto* const resource = new HugePageResource;
    return resource;
}

}  // namespace rdmascope
