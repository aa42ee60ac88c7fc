// A set of numbers, stored as the intervals that it is made of.
#pragma once

#include <algorithm>
#include <map>

namespace rdmascope {

/// An interval holds `first` and not `end`. Intervals that touch or overlap are joined.
template <typename Number>
class IntervalSet {
public:
    void add(Number first, Number end) {
        if (first >= end) return;
        auto next = ends_.upper_bound(first);
        const bool extends_previous = next != ends_.begin() && std::prev(next)->second >= first;
        const auto joined = extends_previous ? std::prev(next) : ends_.emplace_hint(next, first, end);
        for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) end = std::max(end, next->second);
        joined->second = std::max(joined->second, end);
    }

    /// Returns how many of these numbers were in the set.
    Number remove(Number first, Number end) {
        Number removed{};
        for (auto at = first_ending_after(first); first < end && at != ends_.end() && at->first < end;) {
            const auto [from, until] = *at;
            removed += std::min(until, end) - std::max(from, first);
            at = ends_.erase(at);
            if (from < first) ends_.emplace_hint(at, from, first);
            if (until > end) at = ends_.emplace_hint(at, end, until);
        }
        return removed;
    }

    bool contains(Number number) const {
        const auto at = first_ending_after(number);
        return at != ends_.end() && at->first <= number;
    }

    /// How many of these numbers are in the set.
    Number count(Number first, Number end) const {
        Number found{};
        for (auto at = first_ending_after(first); at != ends_.end() && at->first < end; ++at)
            found += std::min(at->second, end) - std::max(at->first, first);
        return found;
    }

    bool empty() const { return ends_.empty(); }
    std::size_t intervals() const { return ends_.size(); }
    void remove_lowest_interval() { ends_.erase(ends_.begin()); }

    // These go through pairs of `first` and `end`, in rising order.
    auto begin() const { return ends_.begin(); }
    auto end() const { return ends_.end(); }

private:
    auto first_ending_after(Number number) const {
        const auto next = ends_.upper_bound(number);
        return next != ends_.begin() && std::prev(next)->second > number ? std::prev(next) : next;
    }

    std::map<Number, Number> ends_;  ///< by the first number of each interval
};

}  // namespace rdmascope
