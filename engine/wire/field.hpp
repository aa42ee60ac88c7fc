// Header fields as data. A layout says once where each field lies; reading, writing and pointing at
// the field all follow from that.
#pragma once

#include <array>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "engine/base/bytes.hpp"

namespace rdmascope {

/// A big-endian bit field.
struct FieldInfo {
    std::string_view name;
    std::size_t offset = 0;  ///< the first byte that it touches
    std::size_t bits = 0;
    std::size_t skip = 0;  ///< bits of that byte, from the top, that lie before it

    constexpr std::size_t size() const { return (skip + bits + 7) / 8; }
    constexpr std::size_t first_bit() const { return offset * 8 + skip; }
    constexpr ByteRange within(std::size_t header_at) const { return {header_at + offset, size()}; }

    // These three are for fields of up to 64 bits.
    constexpr std::uint64_t all_ones() const { return ~std::uint64_t{0} >> (64 - bits); }

    [[gnu::always_inline]] constexpr std::uint64_t load(Bytes header) const {
        return load_be(header.subspan(offset, size())) >> shift() & all_ones();
    }

    [[gnu::always_inline]] constexpr void store(MutableBytes header, std::uint64_t value) const {
        const MutableBytes bytes = header.subspan(offset, size());
        const std::uint64_t mask = all_ones() << shift();
        store_be(bytes, (load_be(bytes) & ~mask) | (value << shift() & mask));
    }

private:
    constexpr std::size_t shift() const { return size() * 8 - skip - bits; }
};

/// A number of type `Value` in a `Header`.
template <typename Header, typename Value>
struct Field : FieldInfo {
    constexpr Field(std::string_view label, std::size_t at, std::size_t width, std::size_t skipped = 0)
        : FieldInfo{label, at, width, skipped} {}
};

/// A run of bytes in a `Header`, such as an address or private data.
template <typename Header>
struct Run : FieldInfo {
    constexpr Run(std::string_view label, std::size_t at, std::size_t length) : FieldInfo{label, at, length * 8} {}
};

template <typename... Fields>
constexpr std::array<FieldInfo, sizeof...(Fields)> list_fields(const Fields&... fields) {
    return {static_cast<const FieldInfo&>(fields)...};
}

/// A header whose length has been checked. It must not outlive its bytes.
template <typename Header>
class View {
public:
    static constexpr std::optional<View> at(Bytes bytes, std::size_t offset = 0) {
        if (offset > bytes.size() || bytes.size() - offset < Header::size) return std::nullopt;
        return View{bytes.subspan(offset).template first<Header::size>()};
    }

    explicit constexpr View(std::span<const Byte, Header::size> bytes) : bytes_{bytes} {}

    template <typename Value>
    [[gnu::always_inline]] constexpr Value operator[](const Field<Header, Value>& field) const {
        return static_cast<Value>(field.load(bytes_));
    }

    constexpr Bytes operator[](const Run<Header>& run) const { return bytes_.subspan(run.offset, run.size()); }
    constexpr Bytes bytes() const { return bytes_; }

private:
    std::span<const Byte, Header::size> bytes_;
};

/// One field of a header that the capture may have cut short.
template <typename Header, typename Value>
constexpr std::optional<Value> peek(Bytes header, const Field<Header, Value>& field) {
    if (header.size() < field.offset + field.size()) return std::nullopt;
    return static_cast<Value>(field.load(header));
}

/// Sets fields of a header in place. Every other bit keeps its value.
template <typename Header>
class Editor {
public:
    explicit constexpr Editor(MutableBytes bytes, std::size_t offset = 0) {
        if (!View<Header>::at(bytes, offset)) throw std::out_of_range{"no room for the header"};
        bytes_ = bytes.subspan(offset, Header::size);
    }

    template <typename Value>
    [[gnu::always_inline]] constexpr Editor& set(const Field<Header, Value>& field, std::type_identity_t<Value> value) {
        field.store(bytes_, static_cast<std::uint64_t>(value));
        return *this;
    }

    /// A short value is padded with zeros, and a long one cut.
    constexpr Editor& set(const Run<Header>& run, Bytes value) {
        const MutableBytes slot = bytes_.subspan(run.offset, run.size());
        std::ranges::fill(copy_bytes(clip(value, 0, slot.size()), slot), Byte{0});
        return *this;
    }

private:
    MutableBytes bytes_;
};

/// Grows `bytes` by a header of zeros. The editor lasts until `bytes` grows again.
template <typename Header>
Editor<Header> append_header(ByteVector& bytes) {
    bytes.resize(bytes.size() + Header::size);
    return Editor<Header>{bytes, bytes.size() - Header::size};
}

}  // namespace rdmascope
