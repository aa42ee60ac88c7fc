#pragma once

#include <span>

#include "engine/analysis/events/finding.hpp"

namespace rdmascope {

/// Every rule, in the order of the reference.
std::span<const Rule* const> all_rules();

/// Null if there is none with this id.
const Rule* find_rule(std::string_view id);

}  // namespace rdmascope
