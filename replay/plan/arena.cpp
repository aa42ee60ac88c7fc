#include "replay/plan/arena.hpp"

#include <utility>

namespace rdmascope::replay {
namespace {

constexpr std::size_t first_block_size = std::size_t{16} << 10;
constexpr std::size_t largest_block_size = 8 * huge_page_size;

}  // namespace

void Arena::start_block(std::size_t needed) {
    block_size_ = std::clamp(4 * block_size_, first_block_size, largest_block_size);
    room_ = next_.size() >= needed ? std::exchange(next_, {}) : add_block(std::max(block_size_, needed));
    if (block_size_ < largest_block_size || !next_.empty()) return;
    try {
        next_ = add_block(block_size_);
    } catch (const std::bad_alloc&) {
        return;  // it may never be needed
    }
    prefaulter_ = prefault_in_background(next_.data(), next_.size());
}

MutableBytes Arena::add_block(std::size_t size) {
    Byte* block = blocks_.emplace_back(std::make_unique_for_overwrite<Byte[]>(size)).get();
    prefer_huge_pages(block, size);
    return {block, size};
}

}  // namespace rdmascope::replay
