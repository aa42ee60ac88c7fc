#include "engine/analysis/verdict/census.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace rdmascope {

std::string census_of(const VerdictCounts& verdicts, std::size_t max) {
    std::vector<std::string> parts;
    for (std::size_t index = 0; index < verdict_count && parts.size() < max; ++index) {
        if (verdicts.at(index) > 0)
            parts.push_back(fmt::format("{} {}", verdicts.at(index), to_string(static_cast<Verdict>(index))));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe_no_root_cause(const VerdictCounts& verdicts) {
    const std::uint64_t all = std::accumulate(verdicts.begin(), verdicts.end(), std::uint64_t{0});
    if (all == 0) return "No root cause was found. The capture holds no connection.";
    if (verdicts[raw(Verdict::healthy)] < all) {
        return fmt::format(
            "No root cause was found, but the capture does not show that all is well. The verdicts are: {}. The "
            "diagnosis of each connection says why.",
            census_of(verdicts));
    }
    return all == 1 ? "No root cause was found, and the connection is healthy."
                    : fmt::format("No root cause was found, and all {} connections are healthy.", all);
}

}  // namespace rdmascope
