// Header fields by the names that a user types, such as bth.resv6a or reth.r-key.
#pragma once

#include "engine/wire/dissect.hpp"

namespace rdmascope {

/// Its ids are stable. They do not follow the labels that a dissection shows.
struct NamedField {
    std::string_view header_id;
    std::string_view id;
    std::type_index header = typeid(void);
    FieldInfo layout;  ///< within the header

    bool is_number() const { return layout.bits <= 64; }

    /// Where it lies in the frame, if the section is its header and the capture holds all of the field.
    std::optional<FieldInfo> place_in(const Section& section) const;

    /// The same for the first header of its type.
    std::optional<FieldInfo> place_in(std::span<const Section> sections) const;
};

/// The fields of each header stand together, in the order of the wire.
std::span<const NamedField> named_fields();

/// Case and punctuation do not count, so R_Key spells r-key.
bool spells_id(std::string_view text, std::string_view id);

/// `name` is HEADER.FIELD.
std::optional<NamedField> find_number_field(std::string_view name);

std::string to_string(const NamedField& field);

}  // namespace rdmascope
