// The edits that `rewrite`, `replay` and `record` take, and how they are written.
#pragma once

#include "engine/wire/editing/injector.hpp"
#include "engine/wire/editing/mapper.hpp"

namespace rdmascope::cli {

struct Edits {
    Mappings mappings;
    std::vector<Fault> faults;
};

// These throw, with the reason, for a text that is not what they read.

/// `OLD=NEW`
void add_address_mapping(Mappings& mappings, std::string_view text);

/// `[ADDRESS/]OLD=NEW`
NumberMapping parse_number_mapping(std::string_view text);

/// `PACKETS`, or `VALUE[@PACKETS]` for the kinds that have a value.
Fault parse_fault(Fault::Kind kind, std::string_view text);

/// Says on standard error which edits have found nothing to change.
void complain_of_unused(const Mapper& mapper);
void complain_of_unused(const Injector& injector);

}  // namespace rdmascope::cli
