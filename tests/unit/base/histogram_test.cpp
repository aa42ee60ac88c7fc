#include "engine/base/histogram.hpp"

#include <gtest/gtest.h>

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

TEST(Histogram, EveryDurationCountsAtOnceAndInASum) {
    Histogram falling;
    for (int count = 1; count <= 40; ++count) {
        falling.add((101 - count) * 1us);
        Histogram sum;
        sum.add(Histogram{});
        sum.add(falling);
        sum.add(falling);
        const Duration median = (100 - count / 2) * 1us;
        for (const Histogram* it : {&falling, &sum}) {
            EXPECT_EQ(std::pair(it->min(), it->max()), std::pair(Duration{(101 - count) * 1us}, Duration{100us}));
            EXPECT_LE(std::chrono::abs(it->percentile(0.5) - median), median / 50) << count;
        }
        EXPECT_EQ(sum.count(), 2 * count);
    }
}

}  // namespace
}  // namespace rdmascope::test
