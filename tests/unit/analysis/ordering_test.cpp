// Reordering, selective repeat, long links, late mirror copies and tenants: what is no loss, and where a loss was.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

std::vector<Cause> causes_in(const Analysis& analysis) {
    std::vector<Cause> causes;
    for (const Finding& finding : analysis.findings) {
        if (finding.cause) causes.push_back(*finding.cause);
    }
    return causes;
}

/// Puts the frame that was added last into a VLAN.
Recording& tag(Recording& recording, std::uint16_t vlan) {
    ByteVector& frame = recording.last_frame();
    frame.insert(frame.begin() + 12, {0x81, 0x00, static_cast<Byte>(vlan >> 8), static_cast<Byte>(vlan)});
    return recording;
}

TEST(Ordering, TwoPathsOfAnyLengthAreNoLoss) {
    for (const std::uint32_t lead : {1U, 200U, 6000U}) {
        // The odd PSNs take the short path, and the capture begins when that is full.
        Recording recording;
        const std::uint32_t pairs = 2 * lead;
        for (std::uint32_t step = 0; step < pairs; ++step) {
            if (step < lead) recording.from_client(send(2 * (step + lead) + 1, 0));
            recording.from_client(send(2L * step, 0));
            if (step < lead) recording.from_client(send(2 * step + 1, 0));
        }
        const Analysis analysis = recording.from_server(ack(2 * pairs - 1, 2 * pairs)).analyse();
        EXPECT_THAT(analysis.list(), ElementsAre("note out-of-order@2"));
        ASSERT_EQ(analysis.connections.size(), 1);
        const ConnectionSummary& connection = analysis.connections[0];
        EXPECT_EQ(connection.verdict, Verdict::healthy);
        EXPECT_EQ(std::tuple(connection.figures.retransmissions, connection.figures.messages, connection.coverage),
                  std::tuple(0, 2 * pairs, 1));
        EXPECT_EQ(connection.ends[0].reordering.depth, 2 * lead + 1);
    }
}

TEST(Ordering, SelectiveRepeatIsToldFromGoBackN) {
    const auto style_after = [](std::initializer_list<std::uint32_t> retransmitted) {
        Recording recording;
        recording.exchange(2).from_client(send(3)).from_client(send(4)).from_server(ack(2, Syndrome::sequence_error));
        for (const std::uint32_t psn : retransmitted) recording.from_client(send(psn));
        const Analysis analysis = recording.from_server(ack(4, 5U)).analyse();
        EXPECT_THAT(causes_in(analysis), ElementsAre(Cause::lost_before_tap));
        EXPECT_EQ(analysis.connections.at(0).verdict, Verdict::recovered);
        EXPECT_EQ(analysis.connections.at(0).figures.retransmissions, retransmitted.size());
        return analysis.connections.at(0).ends[0].recovery_style;
    };
    EXPECT_EQ(style_after({2}), RecoveryStyle::selective_repeat);
    EXPECT_EQ(style_after({2, 3, 4}), RecoveryStyle::go_back_n);
}

TEST(Ordering, APacketThatFillsAGapAfterALongStandstillIsARetransmission) {
    const auto verdict_after = [](Duration standstill) {
        Recording recording;
        recording.exchange(2).from_client(send(3)).from_client(send(4)).wait(standstill).from_client(send(2));
        return recording.from_server(ack(4, 5U)).analyse().connections.at(0).verdict;
    };
    EXPECT_EQ(verdict_after(3ms), Verdict::healthy);
    EXPECT_EQ(verdict_after(500ms), Verdict::recovered);
}

TEST(Ordering, AStrayNakFarAheadAcknowledgesNothing) {
    Recording recording;
    recording.exchange(2).from_server(ack(5000, Syndrome::sequence_error));
    recording.from_client(send(2)).from_client(send(3)).from_server(ack(2, Syndrome::sequence_error));
    const Analysis analysis = recording.from_client(send(2)).from_client(send(3)).from_server(ack(3, 4U)).analyse();
    EXPECT_THAT(causes_in(analysis), Contains(Cause::lost_after_tap));
    EXPECT_EQ(analysis.connections.at(0).coverage, 1);
    EXPECT_EQ(analysis.connections.at(0).verdict, Verdict::recovered);
}

TEST(Ordering, ALossAmongManyPacketsInFlightIsOnItsSideOfTheTap) {
    constexpr std::uint32_t in_flight = 10'000;
    Recording recording;
    for (std::uint32_t psn = 0; psn < in_flight; ++psn) recording.from_client(send(psn, 0));
    recording.from_server(ack(0, Syndrome::sequence_error));
    EXPECT_THAT(recording.findings(), ElementsAre("warning sequence-nak@10001"));
    EXPECT_THAT(causes_in(recording.analyse()), ElementsAre(Cause::lost_after_tap));

    // The scoreboard still knows that the PSN has passed when the packet itself is forgotten.
    EXPECT_THAT(causes_in(recording.analyse({.limits = {.requests_in_flight = 100}})),
                ElementsAre(Cause::lost_after_tap));
}

// The time of the retry before the first is Time::min(). UBSan stops this test if anything subtracts that.
TEST(Ordering, TheFirstRetryIsNotMeasuredFromAnEarlierOne) {
    Recording recording;
    recording.wait(std::chrono::years{55}).exchange(1).from_client(send(1)).from_client(send(2));
    recording.from_server(ack(1, Syndrome::sequence_error)).from_client(send(1)).from_client(send(2));
    const Analysis analysis = recording.from_server(ack(2, 3U)).analyse();
    EXPECT_THAT(causes_in(analysis), ElementsAre(Cause::lost_after_tap));
    EXPECT_EQ(analysis.connections.at(0).figures.costs.time_lost(), 30us);
}

// If each of these retries walked over the requests between its two packets, that would be 50 million steps.
TEST(Ordering, ARetryThatBeginsInAGapMarksOnlyItsOwnPackets) {
    constexpr std::uint32_t gaps = 10'000;
    Recording recording;
    for (std::uint32_t gap = 0; gap <= gaps; ++gap) recording.from_client(send(2L * gap, 0));
    for (std::uint32_t gap = 0; gap < gaps; ++gap)
        recording.from_client(send(2L * gap + 1, 0)).from_client(send(2L * gaps, 0));
    const ConnectionSummary connection = recording.analyse().connections.at(0);
    EXPECT_EQ(connection.figures.retransmissions, 2 * gaps);
    EXPECT_EQ(connection.ends[0].reordering.packets, 0);
}

TEST(Ordering, ANakAfterTheTimersRetransmissionIsAboutTheFirstTransmission) {
    Recording recording;
    recording.exchange(2).from_client(send(3)).from_client(send(4)).wait(20ms);
    for (const std::uint32_t psn : {2U, 3U, 4U}) recording.from_client(send(psn));
    const Analysis analysis =
        recording.wait(5ms).from_server(ack(2, Syndrome::sequence_error)).from_server(ack(4, 5U)).analyse();
    EXPECT_THAT(causes_in(analysis), ElementsAre(Cause::lost_before_tap, Cause::lost_before_tap));
    EXPECT_EQ(analysis.connections.at(0).figures.costs.find(Cause::lost_before_tap)->count, 1);
}

TEST(Ordering, MirrorCopiesMayComeThousandsOfFramesLate) {
    const Analysis analysis = Recording{}.exchange(4000).mirror(50ms).analyse();
    EXPECT_THAT(analysis.list(), ElementsAre(testing::StartsWith("note mirror-copy@")));
    EXPECT_EQ(analysis.connections.at(0).figures.packets, 8000);
}

TEST(Tenants, TheSameBytesInTwoVlansAreTwoConnections) {
    for (const bool with_cm : {false, true}) {
        Recording one{Framing::roce_v2_ipv6};
        if (with_cm) one.connect();
        Recording both;
        for (const Frame& frame : one.exchange(3).frames()) {
            for (const int vlan : {10, 20}) tag(both.frame(to_vector(frame.bytes)), static_cast<std::uint16_t>(vlan));
        }
        const Analysis analysis = both.analyse();
        EXPECT_THAT(analysis.list(), IsEmpty());
        ASSERT_EQ(analysis.connections.size(), 2);
        for (int vlan = 10; const ConnectionSummary& connection : analysis.connections) {
            EXPECT_EQ(std::tuple(connection.verdict, connection.figures.messages), std::tuple(Verdict::healthy, 3));
            EXPECT_EQ(std::tuple(connection.ends[0].segment.vlan, connection.ends[1].segment.vlan),
                      std::tuple(vlan, vlan));
            vlan += 10;
        }
    }
}

TEST(Tenants, ATagInOneDirectionOrARouterBetweenVlansLeavesOneConnection) {
    for (const bool with_cm : {false, true}) {
        Recording plain;
        if (with_cm) plain.connect();
        Recording one_way;
        Recording routed;
        for (const Frame& frame : plain.exchange(4).frames()) {
            const Packet packet = decode(frame).value();
            const bool is_clients = packet.source == decode(plain.frames()[0]).value().source;
            one_way.frame(to_vector(frame.bytes));
            if (is_clients) tag(one_way, 10);

            // The capture misses one packet before the router.
            if (frame.number != plain.frames().size() - 1)
                tag(routed.frame(to_vector(frame.bytes)), is_clients ? 10 : 20);
            Envelope envelope = packet.envelope();
            --envelope.hop_limit;
            tag(routed.frame(build_frame(envelope, packet.transport())), is_clients ? 20 : 10);
        }
        for (const Recording* recording : {&one_way, &routed}) {
            const Analysis analysis = recording->analyse();
            ASSERT_EQ(analysis.connections.size(), 1);
            EXPECT_EQ(analysis.connections[0].verdict, Verdict::healthy);
            EXPECT_EQ(analysis.connections[0].figures.messages, 4);
        }
    }
}

TEST(Messages, AreToldOnceWithTheirFirstBytesAndTheirCompletion) {
    struct MessageLog : Sink {
        std::vector<std::tuple<FrameNumber, Operation, std::optional<std::uint32_t>, bool, std::size_t>> messages;
        std::vector<std::array<FrameNumber, 3>> completions;

        void posted(const MessageEvent& it) override {
            messages.emplace_back(it.frame, it.operation, it.length, it.key && it.address, it.prefix.size());
        }
        void completed(const CompletionEvent& it) override {
            completions.push_back({it.first_request, it.last_request, it.response});
        }
    } listener;
    Analyser analyser{{}, listener};
    Recording recording;
    recording.from_client(send(0, 64)).wait(20ms).from_client(send(0, 64)).from_server(ack(0, 1U));
    recording.from_client(write(1, 1024, Position::first).at(0x1000, MemoryKey{0x77}, 1124))
        .from_client(write(2, 100, Position::last))
        .from_server(ack(2, 2U))
        .feed(analyser);

    EXPECT_THAT(listener.messages, ElementsAre(std::tuple(1, Operation::send, 64, false, 64),
                                               std::tuple(4, Operation::write, 1124, true, 1024)));
    EXPECT_THAT(listener.completions, ElementsAre(ElementsAre(1, 2, 3), ElementsAre(4, 5, 6)));
}

}  // namespace
}  // namespace rdmascope::test
