// How many connections have each verdict.
#pragma once

#include "engine/analysis/verdict/summary.hpp"

namespace rdmascope {

using VerdictCounts = std::array<std::uint64_t, verdict_count>;

template <typename Connections>
VerdictCounts count_verdicts(const Connections& connections) {
    VerdictCounts counts{};
    for (const ConnectionSummary& connection : connections) ++counts.at(raw(connection.verdict));
    return counts;
}

/// Such as "2 refused, 98 healthy". It names only the `max` worst verdicts.
std::string census_of(const VerdictCounts& verdicts, std::size_t max = verdict_count);

/// What a front end shows in place of an empty list of root causes. An empty list does not prove health.
std::string describe_no_root_cause(const VerdictCounts& verdicts);

}  // namespace rdmascope
