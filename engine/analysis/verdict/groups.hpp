// Adds connections up by what they share, so that one bad link stands out.
#pragma once

#include <unordered_map>

#include "engine/analysis/verdict/summary.hpp"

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

/// A connection whose ends differ in the key counts in both groups.
class Grouping {
public:
    explicit Grouping(GroupBy key) : key_{key} {}

    void add(const ConnectionSummary& connection);
    std::vector<Group> worst_first() &&;

private:
    GroupBy key_;
    std::vector<Group> groups_;
    std::unordered_map<std::string, std::size_t> index_;
};

template <typename Connections>
std::vector<Group> group(const Connections& connections, GroupBy key) {
    Grouping grouping{key};
    for (const ConnectionSummary& connection : connections) grouping.add(connection);
    return std::move(grouping).worst_first();
}

std::string_view to_string(GroupBy key);

}  // namespace rdmascope
