#include "engine/endpoint/qp/ring.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace rdmascope {
namespace {

/// A ring beside a plain queue that does the same.
class Twins {
public:
    Twins(std::uint32_t entries, std::size_t start, std::size_t filled) : ring_{entries} {
        for (std::size_t i = 0; i < start; ++i) {
            push();
            pop();
        }
        for (std::size_t i = 0; i < filled; ++i) push();
    }

    void push() {
        const bool has_room = model_.size() < ring_.capacity();
        ASSERT_EQ(ring_.push(next_), has_room);
        if (has_room) model_.push_back(next_++);
        compare();
    }

    void pop() {
        ASSERT_EQ(ring_.pop(), model_.front());
        model_.pop_front();
        compare();
    }

    void post_batch(std::size_t size, bool commits) {
        Ring<int>::Batch batch{ring_};
        std::deque<int> pending;
        for (std::size_t i = 0; i < size; ++i) {
            const bool has_room = model_.size() + pending.size() < ring_.capacity();
            ASSERT_EQ(batch.push(next_), has_room);
            if (has_room) pending.push_back(next_++);
        }
        compare();  // the consumer sees nothing yet
        if (!commits) return;
        batch.commit();
        model_.insert(model_.end(), pending.begin(), pending.end());
        compare();
    }

    void drain() {
        while (!model_.empty()) pop();
    }

private:
    void compare() {
        ASSERT_EQ(ring_.size(), model_.size());
        ASSERT_EQ(ring_.empty(), model_.empty());
        ASSERT_EQ(ring_.full(), model_.size() == ring_.capacity());
        for (std::size_t i = 0; i < model_.size(); ++i) ASSERT_EQ(ring_[i], model_[i]);
    }

    Ring<int> ring_;
    std::deque<int> model_;
    int next_ = 1;
};

TEST(Ring, HasAPowerOfTwoOfSlotsWithOneSpare) {
    for (const auto& [asked, capacity] :
         {std::pair{0U, 0U}, {1, 1}, {2, 3}, {3, 3}, {4, 7}, {7, 7}, {8, 15}, {16, 31}}) {
        EXPECT_EQ(Ring<int>{asked}.capacity(), capacity);
    }
}

TEST(Ring, OfTwoSlotsTakesOneEntry) {
    Ring<int> ring{1};
    EXPECT_FALSE(ring.full());
    EXPECT_TRUE(ring.push(1));
    EXPECT_FALSE(ring.push(2));
    EXPECT_EQ(ring.pop(), 1);
}

void check_every_batch(std::uint32_t entries, std::size_t start, std::size_t filled) {
    for (std::size_t size = 0; size <= Ring<int>{entries}.capacity() - filled + 2; ++size) {
        SCOPED_TRACE(testing::Message{} << entries << " entries from slot " << start << ": " << filled << " + "
                                        << size);
        Twins twins{entries, start, filled};
        twins.post_batch(size, false);
        twins.post_batch(size, true);
        twins.push();
        twins.drain();
    }
}

TEST(Ring, AgreesWithAPlainQueueAtEverySmallSizeWrapPositionAndFill) {
    for (std::uint32_t entries = 0; entries < 16; ++entries) {
        const std::size_t capacity = Ring<int>{entries}.capacity();
        for (std::size_t start = 0; start <= capacity; ++start) {
            for (std::size_t filled = 0; filled <= capacity; ++filled)
                ASSERT_NO_FATAL_FAILURE(check_every_batch(entries, start, filled));
        }
    }
}

}  // namespace
}  // namespace rdmascope
