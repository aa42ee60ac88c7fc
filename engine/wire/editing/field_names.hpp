// Header fields by the names that a user types, such as bth.resv6a or reth.r-key.
#pragma once

#include "engine/wire/dissect.hpp"

namespace rdmascope {

/// One that holds a number.
struct NamedField {
    std::string_view header;
    std::string_view field;
    std::size_t bits = 0;

    /// Where it lies, if the frame has it.
    std::optional<FieldInfo> place_in(std::span<const Section> sections) const;
};

std::span<const NamedField> named_fields();

/// Case and punctuation within the two parts do not count.
std::optional<NamedField> find_field(std::string_view name);

std::string to_string(const NamedField& field);

}  // namespace rdmascope
