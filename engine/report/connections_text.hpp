// Connections and their groups, for people.
#pragma once

#include "engine/analysis/verdict/groups.hpp"
#include "engine/analysis/verdict/summaries.hpp"

namespace rdmascope {

/// The worst first and in detail. Unless `all` is set, the length does not grow with their number.
void print_connections(const Summaries& connections, bool all);
void print_groups(std::span<const Group> groups, GroupBy key, bool all);

}  // namespace rdmascope
