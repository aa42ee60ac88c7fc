// Percentiles of durations, in memory that does not grow with their number.
#pragma once

#include <array>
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

private:
    struct Bucket {
        std::uint64_t index : 12;
        std::uint64_t count : 52;
    };

    void add_to_bucket(std::uint64_t index, std::uint64_t count);
    void add_pending_of(const Histogram& other);

    std::vector<Bucket> buckets_;  ///< those that are not empty, in order
    std::uint64_t count_ = 0;
    Duration min_{};
    Duration max_{};

    // The buckets of the latest durations, which are not counted there yet. With many connections, each visit to
    // `buckets_` is a cache miss, and a short connection never has to allocate them.
    std::array<std::uint16_t, 7> pending_{};
    std::uint16_t pending_count_ = 0;
};

}  // namespace rdmascope
