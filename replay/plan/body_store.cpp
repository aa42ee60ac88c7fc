#include "replay/plan/body_store.hpp"

#include <bit>
#include <functional>

#include "replay/plan/huge_pages.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::size_t first_block_size = std::size_t{64} << 10;
constexpr std::size_t largest_block_size = 32 * huge_page_size;

static_assert(std::is_trivially_destructible_v<Headers>);

bool lies_within(Bytes whole, Bytes part) {
    return std::less_equal{}(whole.data(), part.data()) &&
           std::less_equal{}(part.data() + part.size(), whole.data() + whole.size());
}

}  // namespace

Body BodyStore::keep(Bytes captured, std::size_t size) {
    const bool is_borrowed = file_ && captured.size() == size && lies_within(*file_, captured);
    const std::size_t copied = is_borrowed ? 0 : size;
    if (room_.size() < copied + sizeof(Headers)) start_block(copied + sizeof(Headers));
    if (!is_borrowed) std::ranges::fill(copy_bytes(captured, room_.first(size)), Byte{});
    const Bytes bytes = is_borrowed ? captured : room_.first(size);
    const Headers* headers = new (room_.last(sizeof(Headers)).data()) Headers{read_headers(bytes)};
    room_ = room_.subspan(copied, room_.size() - copied - sizeof(Headers));
    return Body{{block_, headers}, bytes};
}

void BodyStore::start_block(std::size_t needed) {
    block_size_ = std::max(std::clamp(2 * block_size_, first_block_size, largest_block_size), std::bit_ceil(needed));
    block_ = std::make_shared<Block>(Block{std::make_unique_for_overwrite<Byte[]>(block_size_), file_});
    room_ = {block_->memory.get(), block_size_};
    prefer_huge_pages(room_.data(), room_.size());
}

}  // namespace rdmascope::replay
