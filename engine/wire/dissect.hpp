// A frame as named fields, for people to look at.
#pragma once

#include <string>
#include <typeindex>

#include "engine/wire/cm_messages.hpp"
#include "engine/wire/frame.hpp"
#include "engine/wire/network_headers.hpp"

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
    std::type_index header = typeid(void);  ///< such as Bth
    std::size_t header_at = 0;              ///< the byte from which the header's fields count their offsets
};

// Headers that share their layout with another.
struct Ipv6Header : Grh {
    static constexpr std::string_view name = "IPv6";
};
struct PrimaryPath : CmPath {
    static constexpr std::string_view name = CmReq::primary_path.name;
};
struct AlternatePath : CmPath {
    static constexpr std::string_view name = CmReq::alternate_path.name;
};

/// In the order of the frame, and as far as the capture holds them.
std::vector<Section> dissect(const Frame& frame);

}  // namespace rdmascope
