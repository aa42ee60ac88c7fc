// Verdicts and figures that neither the field reports nor the simulation reach.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/analysis/verdict/groups.hpp"
#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

Draft cnp() {
    return {{.opcode = Opcode{0x81}}};
}

RC_GTEST_PROP(Histogram, GivesPercentilesToWithinTwoPercent, (const std::vector<std::uint32_t>& values)) {
    RC_PRE(!values.empty());
    std::array<Histogram, 2> halves;
    for (std::size_t i = 0; i < values.size(); ++i) halves.at(i % 2).add(Duration{values[i]});
    halves[0].add(halves[1]);
    std::vector<std::uint32_t> sorted = values;
    std::ranges::sort(sorted);
    const double median = sorted[(sorted.size() - 1) / 2];
    RC_ASSERT(std::abs(static_cast<double>(halves[0].percentile(0.5).count()) - median) <= median * 0.02);
    RC_ASSERT(halves[0].max() == Duration{sorted.back()} && halves[0].min() == Duration{sorted.front()});
}

TEST(Latency, RunsFromTheFirstPacketToTheAnswerThatCompletesTheMessage) {
    Recording recording;
    recording.from_client(send(0, mtu, Position::first))
        .from_client(send(1, 8, Position::last))
        .from_server(ack(1, 1U));
    recording.from_client(read(2, mtu + 8)).from_server(read_response(2, mtu, Position::first).with(&Headers::msn, 2));
    const Histogram latency = recording.wait(1ms)
                                  .from_server(read_response(3, 8, Position::last))
                                  .analyse()
                                  .connections.at(0)
                                  .figures.latency;
    EXPECT_EQ(std::tuple(latency.count(), latency.min(), latency.max()), std::tuple(2, 20us, 1020us));
}

TEST(Latency, DoesNotCountAnIdleSecondBehindAnAckThatTheCaptureLost) {
    const Analysis analysis =
        Recording{}.from_client(send(0)).wait(1s).from_client(send(1)).from_server(ack(1, 2U)).analyse();
    EXPECT_EQ(analysis.connections.at(0).figures.latency.max(), 10us);
}

TEST(Cause, IsSpuriousIfNoAnswerCouldHaveComeByThen) {
    const auto told = [](Duration first_latency, Duration timer, Duration answer) {
        Recording recording;
        recording.from_client(send(0)).wait(first_latency).from_server(ack(0, 1U));
        recording.from_client(send(1)).wait(timer).from_client(send(1)).wait(answer).from_server(ack(1, 2U));
        return recording.analyse().told();
    };
    EXPECT_THAT(told(40ms, 16ms, 24ms), says("spurious"));
    EXPECT_THAT(told(40ms, 67ms, 40ms), says("1 timeout"));
    // One slow answer is not the round trip.
    EXPECT_THAT(told(100ms, 67ms, 0ms), says("1 timeout"));
}

TEST(Verdict, SaysWhenTheRnrRetriesHaveRunOut) {
    Recording recording;
    recording.connect([](Editor<CmReq>, Editor<CmRep> rep) { rep.set(CmRep::rnr_retry_count, 2); });
    for (int send_count = 0; send_count < 3; ++send_count)
        recording.wait(1ms).from_client(send(0)).from_server(ack(0, rnr_nak(12)));
    EXPECT_THAT(recording.analyse().told(), says("receiver-not-ready: ", "RNR retry count is exhausted", "status 13"));
}

TEST(Verdict, IsIncompleteUntilTheLossIsMadeGood) {
    Recording recording;
    recording.exchange(1).from_client(send(2)).from_server(ack(1, Syndrome::sequence_error).with(&Headers::msn, 1));
    EXPECT_THAT(recording.analyse().told(), says("incomplete: ", "dropped between 192.0.2.2 and the capture point"));
    recording.from_client(send(1)).from_client(send(2)).from_server(ack(2, 3U));
    EXPECT_THAT(recording.analyse().told(), says("recovered: ", "2 retransmissions, at a cost of 20 us"));
}

TEST(Congestion, CnpsFindTheConnectionThatTheySlow) {
    Recording recording;
    recording.with([](Envelope& it, bool to_server) { it.traffic_class = to_server ? 3 : 2; });
    // The first comes before anything has named the client's QP.
    recording.from_client(send(0)).from_server(cnp()).from_server(ack(0, 1U)).from_server(cnp());
    recording.with({})
        .from_client(send(0), {Qpn{0x101}, Qpn{0x12}, Psn{0x123456}})
        .from_server(ack(0, 1U), {Qpn{0x101}, Qpn{0x12}, Psn{0x123456}});
    const Analysis analysis = recording.analyse();
    ASSERT_EQ(analysis.connections.size(), 2);
    EXPECT_THAT(analysis.told(0), says("congested: ", "2 CNPs told 192.0.2.2 to slow down, starting at frame 2",
                                       "marked 1 packet", "rp_cnp_handled at 192.0.2.2"));
    EXPECT_EQ(analysis.connections[1].verdict, Verdict::healthy);
}

TEST(Congestion, CnpsSlowDatagramsToo) {
    EXPECT_THAT(Recording{}.from_client(datagram(8)).from_server(cnp()).analyse().told(),
                says("congested: ", "1 CNP told 192.0.2.2"));
}

TEST(Cm, IsFollowedWhenTheCaptureHasTheReplyFirst) {
    Mad rep = reply(CmKind::rep);
    edit_cm<CmRep>(rep).set(CmRep::qpn, Pair{}.server_qp).set(CmRep::starting_psn, Pair{}.client_psn);
    Recording recording;
    const Analysis analysis =
        recording.from_server(management(rep)).from_client(management(req(Pair{}.client_qp))).exchange(2).analyse();
    ASSERT_EQ(analysis.connections.size(), 1);
    EXPECT_EQ(analysis.connections[0].verdict, Verdict::healthy);
}

TEST(Cm, AnMraKeepsAnAttemptFromCountingAsUnanswered) {
    Recording recording;
    for (int sent = 0; sent < 3; ++sent) recording.from_client(management(req(Qpn{0x100}))).wait(4s);
    EXPECT_THAT(recording.analyse().told(),
                says("unanswered: The REQ in frame 1 for service ID 0x1000 was sent 3 times", "UNREACHABLE"));
    EXPECT_THAT(recording.from_server(management(reply(CmKind::mra))).analyse().told(),
                says("incomplete: ", "MRA in frame 4"));
}

/// Ten connections to each of three servers. Those to the last lose a request at the same time.
Analysis three_servers() {
    Recording recording;
    recording.with([](Envelope& it, bool to_server) {
        (to_server ? it.destination : it.source).bytes[15] = static_cast<Byte>(10 + it.source_port % 3);
    });
    const auto each = [&](auto step) {
        for (std::uint16_t i = 0; i < 30; ++i)
            step(Pair{Qpn{0x100U + i},
                      Qpn{0x200U + i},
                      Psn{std::uint64_t{0x10000} * (i + 1U)},
                      {},
                      static_cast<std::uint16_t>(0xC000 + i)},
                 i % 3 == 2);
    };
    each([&](const Pair& pair, bool) { recording.exchange(1, pair); });
    each([&](const Pair& pair, bool is_lost) {
        is_lost ? recording.from_client(send(1), pair)
                : recording.from_client(send(1), pair).from_server(ack(1, 2U), pair);
    });
    recording.wait(67ms);
    each([&](const Pair& pair, bool is_lost) {
        is_lost ? recording.from_client(send(1), pair).from_server(ack(1, 2U), pair) : recording;
    });
    return recording.analyse();
}

TEST(Fabric, TheHostBehindABadLinkStandsOut) {
    const Analysis analysis = three_servers();
    const std::vector<Group> hosts = group(analysis.connections, GroupBy::host);
    ASSERT_EQ(hosts.size(), 4);
    EXPECT_EQ(std::tuple(hosts[0].name, hosts[0].troubled(), hosts[0].figures.retransmissions),
              std::tuple("192.0.2.12", 10, 10));
    EXPECT_EQ(group(analysis.connections, GroupBy::pair).at(0).name, "192.0.2.2 <-> 192.0.2.12");
    EXPECT_EQ(group(analysis.connections, GroupBy::source_port).size(), 30);
    ASSERT_EQ(analysis.remarks.size(), 1);
    EXPECT_THAT(analysis.remarks[0].message, says("10 of ", "connections stalled together", "192.0.2.12"));
}

}  // namespace
}  // namespace rdmascope::test
