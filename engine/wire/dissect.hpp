// A frame as named fields, for people to look at.
#pragma once

#include <string>

#include "engine/wire/field.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope {

/// Counted from the top bit of the frame's first byte.
struct BitRange {
    std::size_t first = 0;
    std::size_t count = 0;

    static constexpr BitRange of(ByteRange bytes) { return {bytes.offset * 8, bytes.size * 8}; }

    constexpr std::size_t end() const { return first + count; }
    constexpr bool overlaps(const BitRange& other) const {
        return std::max(first, other.first) < std::min(end(), other.end());
    }
    bool operator==(const BitRange&) const = default;
};

struct ShownField {
    std::string_view name;
    BitRange bits;
    std::string value;

    /// Within the frame.
    FieldInfo layout() const { return {name, bits.first / 8, bits.count, bits.first % 8}; }
};

/// A header, or bytes without fields, such as the payload.
struct Section : ShownField {
    std::vector<ShownField> fields;
};

/// It has the layout of a GRH.
inline constexpr std::string_view ipv6_name = "IPv6";

/// In the order of the frame, and as far as the capture holds them.
std::vector<Section> dissect(const Frame& frame);

}  // namespace rdmascope
