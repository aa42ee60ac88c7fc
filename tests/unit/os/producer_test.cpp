#include "replay/os/producer.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <memory>
#include <numeric>

namespace rdmascope::replay {
namespace {

class ProducerAhead : public testing::TestWithParam<std::size_t> {};

TEST_P(ProducerAhead, GivesEveryItemInOrderAndThenNothing) {
    std::vector<int> expected(1000);
    std::iota(expected.begin(), expected.end(), 0);
    Producer<int> producer{[next = 0]() mutable { return next < 1000 ? std::optional{next++} : std::nullopt; },
                           GetParam()};
    std::vector<int> got;
    while (const auto item = producer.next()) producer.give_back(got.emplace_back(*item));
    EXPECT_EQ(got, expected);
    EXPECT_EQ(producer.next(), std::nullopt);
}

TEST_P(ProducerAhead, ThrowsOnlyAfterTheItemsBeforeTheFailure) {
    Producer<int> producer{[next = 0]() mutable { return next < 2 ? next++ : throw std::length_error{"the third"}; },
                           GetParam()};
    EXPECT_EQ(producer.next(), 0);
    EXPECT_EQ(producer.next(), 1);
    EXPECT_THROW(producer.next(), std::length_error);
}

TEST_P(ProducerAhead, StaysThatFarAheadAndFreesAllWhenItIsAbandoned) {
    const auto counted = std::make_shared<int>();
    std::atomic<std::size_t> made = 0;
    {
        const auto make = [&] {
            ++made;
            return std::optional{counted};
        };
        Producer<std::shared_ptr<int>> producer{make, GetParam()};
        for (int taken = 0; taken < 10; ++taken) producer.give_back(producer.next().value());
    }
    EXPECT_LE(made, 10 + GetParam());
    EXPECT_EQ(counted.use_count(), 1);
}

INSTANTIATE_TEST_SUITE_P(, ProducerAhead, testing::Values(0, 1, 3));

}  // namespace
}  // namespace rdmascope::replay
