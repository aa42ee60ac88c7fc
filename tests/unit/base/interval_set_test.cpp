#include "engine/base/interval_set.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace rdmascope::test {
namespace {

TEST(IntervalSet, AgreesWithASetOfNumbers) {
    std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): it must repeat
    IntervalSet<int> intervals;
    std::set<int> numbers;
    for (int step = 0; step < 5000; ++step) {
        const auto first = static_cast<int>(random() % 100);
        const int end = first + static_cast<int>(random() % 8);
        const auto held = std::distance(numbers.lower_bound(first), numbers.lower_bound(end));
        ASSERT_EQ(intervals.count(first, end), held);
        ASSERT_EQ(intervals.contains(first), numbers.contains(first));
        if (random() % 2 == 0) {
            intervals.add(first, end);
            for (int number = first; number < end; ++number) numbers.insert(number);
        } else {
            ASSERT_EQ(intervals.remove(first, end), held);
            numbers.erase(numbers.lower_bound(first), numbers.lower_bound(end));
        }
        ASSERT_EQ(intervals.intervals(),
                  std::ranges::count_if(numbers, [&](int it) { return !numbers.contains(it - 1); }));
    }
}

}  // namespace
}  // namespace rdmascope::test
