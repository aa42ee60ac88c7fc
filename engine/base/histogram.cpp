#include "engine/base/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rdmascope {
namespace {

/// A bucket holds the values that share their length and this many bits behind the leading one.
constexpr unsigned precision = 5;

std::uint64_t index_of(std::uint64_t value) {
    const auto dropped = static_cast<unsigned>(std::bit_width(value >> (precision + 1)));
    return (std::uint64_t{dropped} << precision) + (value >> dropped);
}

std::uint64_t middle_of(std::uint64_t index) {
    const std::uint64_t dropped = std::max<std::uint64_t>(index >> precision, 1) - 1;
    return ((index - (dropped << precision)) << dropped) + (std::uint64_t{1} << dropped) / 2;
}

}  // namespace

void Histogram::add(Duration duration) {
    duration = std::max(duration, Duration{});
    add(index_of(static_cast<std::uint64_t>(duration.count())), 1, duration, duration);
}

void Histogram::add(const Histogram& other) {
    for (const Bucket& bucket : other.buckets_) add(bucket.index, bucket.count, other.min_, other.max_);
}

/// Of its bucket, or of where that belongs. Around the middle there are seldom gaps, which leaves nothing to search.
std::size_t Histogram::position_of(std::uint64_t index) const {
    if (buckets_.empty()) return 0;
    const std::size_t middle = buckets_.size() / 2;
    const std::size_t guess = middle + index - buckets_[middle].index;
    if (guess < buckets_.size() && buckets_[guess].index == index) return guess;
    const auto is_before = [&](const Bucket& bucket) { return bucket.index < index; };
    return static_cast<std::size_t>(std::ranges::partition_point(buckets_, is_before) - buckets_.begin());
}

void Histogram::add(std::uint64_t index, std::uint64_t count, Duration least, Duration most) {
    auto at = buckets_.begin() + static_cast<std::ptrdiff_t>(position_of(index));
    if (at == buckets_.end() || at->index != index) at = buckets_.insert(at, {index & 0xFFF, 0});
    at->count = (at->count + count) & (UINT64_MAX >> 12);
    min_ = count_ == 0 ? least : std::min(min_, least);
    max_ = std::max(max_, most);
    count_ += count;
}

Duration Histogram::percentile(double share) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
    if (rank >= count_) return max_;
    std::uint64_t passed = 0;
    for (const Bucket& bucket : buckets_) {
        passed += bucket.count;
        if (passed >= rank) return std::clamp(Duration{middle_of(bucket.index)}, min_, max_);
    }
    return max_;
}

}  // namespace rdmascope
