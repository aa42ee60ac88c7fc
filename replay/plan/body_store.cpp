#include "replay/plan/body_store.hpp"

#include <functional>

namespace rdmascope::replay {
namespace {

static_assert(std::is_trivially_destructible_v<Headers> && alignof(Headers) <= alignof(void*));

bool lies_within(Bytes whole, Bytes part) {
    return std::less_equal{}(whole.data(), part.data()) &&
           std::less_equal{}(part.data() + part.size(), whole.data() + whole.size());
}

}  // namespace

Body BodyStore::keep(Bytes captured, std::size_t size) {
    Bytes bytes = captured;
    if (!memory_->file || captured.size() < size || !lies_within(*memory_->file, captured)) {
        const MutableBytes copy = memory_->copies.take(size);
        std::ranges::fill(copy_bytes(captured, copy), Byte{});
        bytes = copy;
    }
    const Headers* headers = new (memory_->headers.take(sizeof(Headers)).data()) Headers{read_headers(bytes)};
    return Body{{memory_, headers}, bytes};
}

}  // namespace rdmascope::replay
