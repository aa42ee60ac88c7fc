#include "engine/base/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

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
    min_ = count_++ == 0 ? duration : std::min(min_, duration);
    max_ = std::max(max_, duration);
    if (pending_count_ == pending_.size()) {
        add_pending_of(*this);
        pending_count_ = 0;
    }
    pending_.at(pending_count_++) = static_cast<std::uint16_t>(index_of(static_cast<std::uint64_t>(duration.count())));
}

void Histogram::add(const Histogram& other) {
    if (other.count_ == 0) return;
    min_ = count_ == 0 ? other.min_ : std::min(min_, other.min_);
    max_ = std::max(max_, other.max_);
    count_ += other.count_;
    for (const Bucket& bucket : other.buckets_) add_to_bucket(bucket.index, bucket.count);
    add_pending_of(other);
}

void Histogram::add_pending_of(const Histogram& other) {
    for (const std::uint16_t index : std::span{other.pending_}.first(other.pending_count_)) add_to_bucket(index, 1);
}

/// Around the middle there are seldom gaps between the buckets, so a guess from there mostly saves the search.
void Histogram::add_to_bucket(std::uint64_t index, std::uint64_t count) {
    const std::size_t middle = buckets_.size() / 2;
    const std::size_t guess = buckets_.empty() ? 0 : middle + index - buckets_[middle].index;
    auto at = guess < buckets_.size() && buckets_[guess].index == index
                  ? buckets_.begin() + static_cast<std::ptrdiff_t>(guess)
                  : std::ranges::partition_point(buckets_, [&](const Bucket& it) { return it.index < index; });
    if (at == buckets_.end() || at->index != index) at = buckets_.insert(at, {index & 0xFFF, 0});
    at->count = (at->count + count) & (UINT64_MAX >> 12);
}

Duration Histogram::percentile(double share) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
    if (rank >= count_) return max_;
    Histogram whole = *this;
    whole.add_pending_of(*this);
    std::uint64_t passed = 0;
    for (const Bucket& bucket : whole.buckets_) {
        passed += bucket.count;
        if (passed >= rank) return std::clamp(Duration{middle_of(bucket.index)}, min_, max_);
    }
    return max_;
}

}  // namespace rdmascope
