// Percentiles of durations, in memory that does not grow with their number.
#pragma once

#include <span>
#include <vector>

#include "engine/base/time.hpp"

namespace rdmascope {

class Histogram {
public:
    /// A negative duration counts as 0.
    void add(Duration duration);
    void add(const Histogram& other);

    std::uint64_t count() const { return count_; }

    // These are 0 while it is empty.
    Duration min() const { return min_; }
    Duration max() const { return max_; }

    /// The least duration that this share of all does not exceed, to within 2%.
    Duration percentile(double share) const;

    /// The memory that add() searches.
    std::span<const std::byte> memory() const { return std::as_bytes(std::span{buckets_}); }

private:
    struct Bucket {
        std::uint64_t index : 12;
        std::uint64_t count : 52;
    };

    std::size_t position_of(std::uint64_t index) const;
    void add(std::uint64_t index, std::uint64_t count, Duration least, Duration most);

    std::vector<Bucket> buckets_;  ///< those that are not empty, in order
    std::uint64_t count_ = 0;
    Duration min_{};
    Duration max_{};
};

}  // namespace rdmascope
