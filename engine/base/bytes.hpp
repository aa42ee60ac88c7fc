#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace rdmascope {

using Byte = std::uint8_t;
using Bytes = std::span<const Byte>;
using MutableBytes = std::span<Byte>;
using ByteVector = std::vector<Byte>;

struct ByteRange {
    std::size_t offset = 0;
    std::size_t size = 0;

    bool operator==(const ByteRange&) const = default;
};

/// The part of [offset, offset + size) that `bytes` holds, which may be none.
constexpr Bytes clip(Bytes bytes, std::size_t offset, std::size_t size = SIZE_MAX) {
    offset = std::min(offset, bytes.size());
    return bytes.subspan(offset, std::min(size, bytes.size() - offset));
}

/// Returns the rest of `to`. Between spans, the std::ranges::copy of g++ 12 goes byte by byte.
constexpr MutableBytes copy_bytes(Bytes from, MutableBytes to) {
    std::copy(from.begin(), from.end(), to.first(from.size()).begin());
    return to.subspan(from.size());
}

inline ByteVector to_vector(Bytes bytes) {
    return {bytes.begin(), bytes.end()};
}

inline void append(ByteVector& to, Bytes bytes) {
    to.insert(to.end(), bytes.begin(), bytes.end());
}

// Unrolled, these loops become one load or store where the size is a constant.

[[gnu::always_inline]] constexpr std::uint64_t load_be(Bytes bytes) {
    std::uint64_t value = 0;
#pragma GCC unroll 8
    for (const Byte byte : bytes) value = value << 8 | byte;
    return value;
}

[[gnu::always_inline]] constexpr void store_be(MutableBytes bytes, std::uint64_t value) {
#pragma GCC unroll 8
    for (std::size_t i = bytes.size(); i-- > 0; value >>= 8) bytes[i] = static_cast<Byte>(value);
}

[[gnu::always_inline]] constexpr std::uint64_t load_le(Bytes bytes) {
    std::uint64_t value = 0;
#pragma GCC unroll 8
    for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8 | bytes[i];
    return value;
}

enum class ByteOrder : std::uint8_t { big, little };

constexpr std::uint64_t load(ByteOrder order, Bytes bytes) {
    return order == ByteOrder::big ? load_be(bytes) : load_le(bytes);
}

constexpr void store_le(MutableBytes bytes, std::uint64_t value) {
    for (Byte& byte : bytes) {
        byte = static_cast<Byte>(value);
        value >>= 8;
    }
}

}  // namespace rdmascope
