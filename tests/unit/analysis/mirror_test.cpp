// Frames that the capture holds twice, and resends that look like them.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

using testing::MatchesRegex;

void expect_only_copies(const Recording& recording, std::uint64_t packets) {
    const Analysis analysis = recording.analyse();
    EXPECT_THAT(analysis.list(), ElementsAre(MatchesRegex("note mirror-copy@.*")));
    ASSERT_EQ(analysis.connections.size(), 1);
    EXPECT_EQ(analysis.connections[0].verdict, Verdict::healthy);
    EXPECT_EQ(analysis.connections[0].figures.packets, packets);
}

TEST(Copy, IsNotAnotherPacketWithTheSameIcrc) {
    Recording recording;
    recording.with([](Envelope& envelope, bool) { envelope.ip_identification = 0; })
        .from_client(send(0), {.server_qp = Qpn{0x11}, .client_psn = Psn{0xEEF4}})
        .from_client(send(0), {.server_qp = Qpn{0x61C9}, .client_psn = Psn{0}});
    const std::vector<Frame> frames = recording.frames();
    ASSERT_EQ(load_le(frames[0].bytes.last(icrc_size)), load_le(frames[1].bytes.last(icrc_size)));
    EXPECT_THAT(recording.findings(), IsEmpty());
}

TEST(LateCopy, IsKnownByItsIdentification) {
    for (const Duration lag : {600us, 5'000us, 300'000us}) expect_only_copies(Recording{}.exchange(4).mirror(lag), 8);
}

TEST(LateCopy, IsKnownByItsHopLimit) {
    expect_only_copies(Recording{Framing::roce_v2_ipv6}.exchange(4).mirror(70ms, 1), 8);
}

TEST(LateCopy, ComesFarTooSoonForTheAgreedTimeout) {
    Recording recording = Recording{Framing::roce_v2_ipv6}.connect_with(14);
    for (std::uint32_t psn = 0; psn < 4; ++psn) recording.from_server(send(psn)).from_client(ack(psn, psn + 1));
    expect_only_copies(recording.mirror(3ms, 0, 4), 11);
}

TEST(LateCopy, OfACmMessageIsNoTimeoutAndShowsHowLateTheOthersCome) {
    expect_only_copies(Recording{Framing::roce_v2_ipv6}.connect().exchange(4).mirror(20ms), 11);
}

TEST(LateCopy, DoesNotHideALoss) {
    for (const auto& [framing, hops] : {std::pair{Framing::roce_v2_ipv4, 0}, std::pair{Framing::roce_v2_ipv6, 1}}) {
        Recording recording{framing};
        recording.exchange(2).from_client(send(2)).wait(67ms).from_client(send(2)).from_server(ack(2, 3U));
        const Analysis analysis = recording.mirror(5ms, static_cast<std::uint8_t>(hops)).analyse();
        EXPECT_THAT(analysis.told(), says("recovered: ", "1 retransmission, at a cost of 67 ms"));
    }
}

TEST(Resend, WithAConstantIdentificationIsNoCopy) {
    Recording recording;
    recording.with([](Envelope& it, bool) { it.ip_identification = 1; });
    recording.exchange(2).from_client(send(2)).wait(67ms).from_client(send(2)).from_server(ack(2, 3U));
    EXPECT_THAT(recording.findings(), ElementsAre("warning request-resent@6"));
}

TEST(Resend, AheadOfTheAgreedTimeoutIsNoCopyIfItIsUnanswered) {
    Recording recording{Framing::roce_v2_ipv6};
    recording.connect_with(18).exchange(2).from_client(send(2)).wait(4ms).from_client(send(2)).from_server(ack(2, 3U));
    EXPECT_THAT(recording.findings(), ElementsAre("warning request-resent@9"));
}

}  // namespace
}  // namespace rdmascope::test
