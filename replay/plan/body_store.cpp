#include "replay/plan/body_store.hpp"

#include <bit>

#include "replay/plan/huge_pages.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::size_t first_block_size = std::size_t{64} << 10;
constexpr std::size_t largest_block_size = 32 * huge_page_size;

static_assert(std::is_trivially_destructible_v<Headers>);

}  // namespace

Body BodyStore::keep(Bytes captured, std::size_t size) {
    if (room_.size() < size + sizeof(Headers)) start_block(size + sizeof(Headers));
    const MutableBytes bytes = room_.first(size);
    // Between spans, the std::ranges::copy of g++ 12 goes byte by byte.
    std::fill(std::copy(captured.begin(), captured.end(), bytes.begin()), bytes.end(), Byte{});
    const Headers* headers = new (room_.last(sizeof(Headers)).data()) Headers{read_headers(bytes)};
    room_ = room_.subspan(size, room_.size() - size - sizeof(Headers));
    return Body{{block_, headers}, bytes};
}

void BodyStore::start_block(std::size_t needed) {
    block_size_ = std::max(std::clamp(2 * block_size_, first_block_size, largest_block_size), std::bit_ceil(needed));
    block_ = std::make_unique_for_overwrite<Byte[]>(block_size_);
    prefer_huge_pages(block_.get(), block_size_);
    room_ = {block_.get(), block_size_};
}

}  // namespace rdmascope::replay
