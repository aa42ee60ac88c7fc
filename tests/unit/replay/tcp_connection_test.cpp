// The side channel's TCP on a link that loses, repeats and reorders. The end-to-end tests have it against Linux.

#include "replay/player/tcp/tcp_connection.hpp"

#include <gtest/gtest.h>

#include <random>
#include <utility>

namespace rdmascope::test {
namespace {

TEST(SideChannelTcp, CarriesBothStreamsOverABadLink) {
    constexpr Duration resend_after = std::chrono::milliseconds{20};
    for (std::uint32_t seed = 0; seed < 50; ++seed) {
        std::mt19937 random{seed};
        std::array<ByteVector, 2> streams{ByteVector(random() % 5000), ByteVector(random() % 5000)};
        for (ByteVector& stream : streams) std::ranges::generate(stream, [&] { return static_cast<Byte>(random()); });

        // The client's sequence numbers wrap.
        std::array ends{replay::TcpConnection{streams[0], streams[1].size(), UINT32_MAX - seed, resend_after},
                        replay::TcpConnection{streams[1], streams[0].size(), seed, resend_after}};
        ends[0].connect({.port = 50000}, {.port = 18515});
        std::vector<TcpSegment> link;
        const auto is_open = [](const replay::TcpConnection& it) {
            return !it.has_peer_closed() || it.next_deadline();
        };
        for (Time now{}; std::ranges::any_of(ends, is_open); now += std::chrono::milliseconds{1}) {
            ASSERT_LT(now, std::chrono::seconds{30}) << "seed " << seed;
            for (std::size_t side = 0; side < ends.size(); ++side) {
                ends.at(side).send_until(streams.at(side).size());
                ends.at(side).close();
                while (const auto segment = ends.at(side).poll_transmit(now))
                    link.insert(link.end(), random() % 3, *segment);
            }
            std::ranges::shuffle(link, random);
            for (const TcpSegment& segment : std::exchange(link, {})) {
                replay::TcpConnection& receiver = ends.at(segment.destination.port == 18515 ? 1 : 0);
                if (receiver.owns(segment)) {
                    receiver.on_segment(now, segment);
                } else {
                    receiver.accept(segment);
                }
            }
        }
        EXPECT_EQ(to_vector(ends[0].received()), streams[1]) << "seed " << seed;
        EXPECT_EQ(to_vector(ends[1].received()), streams[0]) << "seed " << seed;
    }
}

}  // namespace
}  // namespace rdmascope::test
