// QPNs that are used again without CM, and retries that look like it.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

Pair starting_at(std::int64_t offset) {
    return {.client_psn = Pair{}.client_psn + offset};
}

/// A second connection of three messages follows, and must leave the account of the first as it was.
void expect_a_second_connection(const Recording& first, const Pair& pair) {
    const Analysis alone = first.analyse();
    const Analysis both = Recording{first}.wait(5s).exchange(3, pair).analyse();
    SCOPED_TRACE(pair.client_psn - Pair{}.client_psn);
    ASSERT_EQ(both.connections.size(), 2);
    EXPECT_EQ(both.told(0), alone.told(0));
    EXPECT_EQ(both.connections[0].figures.packets, alone.connections[0].figures.packets);
    const ConnectionSummary& second = both.connections[1];
    EXPECT_EQ(std::tuple(second.verdict, second.figures.messages, second.figures.packets, second.coverage),
              std::tuple(Verdict::healthy, 3, 6, 1));
    const auto alarms = [](const Analysis& it) {
        return std::ranges::count_if(it.findings, [](const Finding& each) { return each.severity != Severity::note; });
    };
    EXPECT_EQ(alarms(both), alarms(alone));
}

TEST(QpnReuse, StartsAConnectionAtOtherPsnsOrWhenTheMsnStartsAgain) {
    for (const Pair& second : {Pair{.client_psn = Psn{0x777777}}, Pair{.source_port = 0xD000}, Pair{}}) {
        Recording recording;
        const Analysis analysis = recording.exchange(5).wait(2s).exchange(3, second).analyse();
        ASSERT_EQ(analysis.connections.size(), 2);
        EXPECT_THAT(analysis.list(), testing::Each(testing::StartsWith("note")));
        for (const auto& [connection, messages] :
             {std::pair{analysis.connections[0], 5}, std::pair{analysis.connections[1], 3}}) {
            EXPECT_EQ(connection.verdict, Verdict::healthy);
            EXPECT_EQ(std::tuple(connection.figures.messages, connection.figures.packets),
                      std::tuple(messages, 2 * messages));
            EXPECT_EQ(connection.ends[0].qpn, Pair{}.client_qp);
        }
    }
}

TEST(QpnReuse, IsNotMistakenForADeadWayBack) {
    Recording recording;
    recording.exchange(3);
    for (int retry = 0; retry < 7; ++retry) {
        recording.wait(67ms);
        for (int psn = 0; psn < 3; ++psn) recording.from_client(send(psn)).from_server(ack(2, 3U));
    }
    const Analysis analysis = recording.analyse();
    ASSERT_EQ(analysis.connections.size(), 1);
    EXPECT_THAT(analysis.told(), says("unanswered: ", "the responses do not reach 192.0.2.2", "status 12"));
}

TEST(QpnReuse, IsSeenAtNearbyPsns) {
    for (const int offset : {-100, -1, 2, 100})
        expect_a_second_connection(Recording{}.exchange(5), starting_at(offset));
    expect_a_second_connection(Recording{}.exchange(1), starting_at(-100));
}

TEST(QpnReuse, IsSeenAfterTheRetriesRanOut) {
    for (const std::uint32_t answered : {0U, 4U}) {
        Recording dead;
        dead.exchange(answered);
        for (int sends = 0; sends < 8; ++sends) dead.wait(67ms).from_client(send(answered));
        for (const int offset : {-100, 0, 100}) expect_a_second_connection(dead, starting_at(offset));
    }
}

TEST(QpnReuse, IsSeenAfterAFatalNak) {
    for (const std::uint32_t answered : {0U, 4U}) {
        Recording dead;
        dead.exchange(answered).from_client(write(answered));
        dead.from_server(ack(answered, Syndrome::remote_access_error).with(&Headers::msn, answered));
        for (const int offset : {-100, 0, 100}) expect_a_second_connection(dead, starting_at(offset));
    }
}

TEST(QpnReuse, MayReadOtherMemoryAtTheSamePsn) {
    Recording recording;
    for (const std::uint64_t address : {0x1000U, 0x2000U}) {
        for (std::uint32_t psn = 0; psn < 2; ++psn) {
            recording.from_client(read(psn).with(&Headers::address, address))
                .from_server(read_response(psn).with(&Headers::msn, psn + 1));
        }
        recording.wait(2s);
    }
    EXPECT_THAT(recording.findings(), testing::Each(testing::StartsWith("note")));
}

TEST(QpnReuse, IsNotMistakenForARetryWithALongTimeoutOrAGapInTheCapture) {
    EXPECT_EQ(Recording{}.exchange(1).wait(17s).exchange(1).analyse().connections.size(), 1);
    EXPECT_EQ(
        Recording{}.exchange(3).wait(60s).from_client(send(9)).from_server(ack(9, 10U)).analyse().connections.size(),
        1);
    Recording slow;
    for (int sends = 0; sends < 12; ++sends) slow.wait(4s).from_client(send(0));
    EXPECT_THAT(slow.from_server(ack(0, 1U)).analyse().told(), says("recovered: "));
}

}  // namespace
}  // namespace rdmascope::test
