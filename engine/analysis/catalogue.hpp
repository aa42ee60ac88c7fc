#pragma once

#include <span>

#include "engine/analysis/events/root_cause.hpp"

namespace rdmascope {

/// Every rule, in the order of the reference.
std::span<const Rule* const> all_rules();

/// Null if there is none with this id.
const Rule* find_rule(std::string_view id);

std::span<const RootCauseKind* const> all_root_causes();

}  // namespace rdmascope
