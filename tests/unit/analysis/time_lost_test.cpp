// What pause frames and retries cost a connection.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

Recording& storm(Recording& recording, Duration length) {
    for (Duration time{}; time < length; time += 200us) recording.frame(pfc(0, 0xFFFF)).wait(190us);
    return recording;
}

TEST(Pause, OneShortFrameIsNoCongestion) {
    Recording recording;
    recording.exchange(1).frame(pfc(0, 100)).from_client(send(1)).from_server(ack(1, 2U));
    const Analysis analysis = recording.analyse();
    EXPECT_EQ(analysis.connections.at(0).verdict, Verdict::healthy);
    EXPECT_THAT(analysis.remarks.at(0).message, says("No connection in the capture visibly waits"));
}

TEST(Pause, DoesNotStopASenderThatGoesOn) {
    Recording recording;
    for (std::uint32_t psn = 0; psn < 200; ++psn) {
        if (psn % 4 == 0) recording.frame(pfc(0, 0xFFFF));
        recording.wait(30us).from_client(send(psn)).from_server(ack(psn, psn + 1));
    }
    const Analysis analysis = recording.analyse();
    EXPECT_EQ(analysis.connections.at(0).verdict, Verdict::healthy);
    EXPECT_THAT(analysis.remarks.at(0).message, says("1 connection continued to send"));
}

TEST(Pause, DoesNotStopASenderThatIsIdle) {
    Recording recording;
    storm(recording.exchange(1).wait(1s), 50ms).wait(1s).from_client(send(1)).from_server(ack(1, 2U));
    EXPECT_EQ(recording.analyse().connections.at(0).verdict, Verdict::healthy);
}

TEST(Pause, AStormIsNamed) {
    Recording recording;
    storm(recording.exchange(1), 200ms);
    EXPECT_THAT(recording.analyse().remarks.at(0).message,
                says("for 200 ms without a break, until the capture ends. This is a pause storm",
                     "1 connection stopped sending"));
    const Analysis analysis = recording.frame(pfc(0, 0)).from_client(send(1)).from_server(ack(1, 2U)).analyse();
    EXPECT_THAT(analysis.remarks.at(0).message,
                says("for 200 ms without a break. This is a pause storm", "stop 1 connection"));
    EXPECT_THAT(analysis.told(), says("congested: ", "stopped the connection's priority for 200 ms"));
}

TEST(TimeLost, CountsOnceWhenBothDirectionsStall) {
    Recording recording;
    recording.connect().from_client(send(0)).from_server(send(0)).wait(67ms).from_client(send(0)).from_server(send(0));
    const ConnectionSummary connection =
        recording.from_server(ack(0, 1U)).from_client(ack(0, 1U)).analyse().connections.at(0);
    EXPECT_EQ(connection.figures.costs.begin()->count, 2);
    EXPECT_EQ(connection.figures.costs.time_lost(), 67'030us);
}

TEST(TimeLost, CountsOnceWhenAPauseCausesATimeout) {
    Recording recording;
    storm(recording.exchange(1).from_client(send(1)), 100ms).frame(pfc(0, 0));
    const Analysis analysis = recording.from_client(send(1)).from_server(ack(1, 2U)).analyse();
    EXPECT_EQ(analysis.connections.at(0).figures.costs.time_lost(), 100'020us);
    EXPECT_THAT(analysis.told(), says("recovered: ", "stopped the connection's priority for 100 ms"));
}

}  // namespace
}  // namespace rdmascope::test
