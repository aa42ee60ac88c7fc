// Adds connections up by what they share, so that one bad link stands out.
#pragma once

#include "engine/analysis/summary.hpp"

namespace rdmascope {

enum class GroupBy : std::uint8_t { host, pair, source_port, dscp };

struct Group {
    std::string name;
    std::uint64_t connections = 0;
    std::array<std::uint64_t, verdict_count> verdicts{};
    Figures figures;

    /// Those that failed, or had to wait or send again.
    std::uint64_t troubled() const;
};

/// The worst first. A connection whose ends differ in the key counts in both groups.
std::vector<Group> group(std::span<const ConnectionSummary> connections, GroupBy key);

std::string_view to_string(GroupBy key);

}  // namespace rdmascope
