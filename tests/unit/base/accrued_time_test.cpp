#include "engine/base/accrued_time.hpp"

#include <gtest/gtest.h>

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

TEST(AccruedTime, EachSpanCutsTheOneBeforeItShort) {
    AccruedTime pauses{4};
    pauses.add(10us, 100us);
    pauses.add(30us, 5us);
    pauses.add(50us, 100us);
    pauses.cut(60us);
    EXPECT_EQ(pauses.within(0us, 1s), 35us);
    EXPECT_EQ(pauses.within(32us, 53us), 6us);

    AccruedTime waits{2};
    waits.add(25us, 30us);
    EXPECT_EQ(waits.shared_with(pauses), 15us);
}

TEST(AccruedTime, BeyondItsLimitItKeepsTheSumAndSpreadsItEvenly) {
    AccruedTime pauses{16};
    for (int number = 0; number < 1000; ++number) pauses.add(number * 10us, 1us);
    EXPECT_EQ(pauses.within(0us, 1s), 1ms);
    EXPECT_LT(std::chrono::abs(pauses.within(2ms, 7ms) - 500us), 2us);
}

}  // namespace
}  // namespace rdmascope::test
