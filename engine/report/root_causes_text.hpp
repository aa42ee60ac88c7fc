// The list that a text report opens with.
#pragma once

#include "engine/analysis/events/root_cause.hpp"

namespace rdmascope {

/// Only the first few, unless `all` is set.
void print_root_causes(std::span<const RootCause> causes, bool all);

}  // namespace rdmascope
