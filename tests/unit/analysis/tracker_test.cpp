#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

using enum Position;

std::vector<std::pair<std::uint32_t, std::uint32_t>> pairs_in(const Analysis& analysis) {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> pairs;
    pairs.reserve(analysis.connections.size());
    for (const auto& connection : analysis.connections)
        pairs.emplace_back(raw(connection.ends[0].qpn.value_or(Qpn{})), raw(connection.ends[1].qpn.value_or(Qpn{})));
    std::ranges::sort(pairs);
    return pairs;
}

Pair nccl_pair(std::uint32_t index, std::uint16_t port) {
    return {Qpn{0x100 + index}, Qpn{0x200 + index}, Psn{0}, Psn{0}, port};
}

TEST(Tracker, PairsQpsByPsnWithoutCm) {
    const Pair other{Qpn{0x101}, Qpn{0x12}, Psn{0x123456}};
    const Analysis analysis = Recording{}
                                  .from_client(send(0))
                                  .from_client(send(0), other)
                                  .from_server(ack(0), other)
                                  .from_server(ack(0))
                                  .analyse();
    EXPECT_THAT(pairs_in(analysis), ElementsAre(std::pair{0x100, 0x11}, std::pair{0x101, 0x12}));
    EXPECT_THAT(analysis.list(), IsEmpty());
}

// On one host both directions wait in the same queue for a peer, so the QP that has waited longest may choose the very
// QP whose response is being followed.
TEST(Tracker, AResponseThatEndsTheWaitForAPeerIsDeliveredOnce) {
    struct Placements : Sink {
        std::vector<FrameNumber> frames;
        void placed(const PsnEvent& event) override { frames.push_back(event.frame); }
    } placements;
    Recording recording;
    recording.with(
        [](Envelope& envelope, bool) { envelope.destination = envelope.source = Gid::from(ByteVector(4, 10)); });
    const std::array pairs{nccl_pair(0, 0xD000), nccl_pair(1, 0xD000)};
    constexpr std::uint32_t count = limits::unpaired_responses.max;
    for (std::uint32_t psn = 0; psn < count; ++psn) {
        for (Pair pair : pairs) {
            pair.server_psn = Psn{0x2000};
            recording.from_server(send(psn), pair);
        }
    }
    for (const Pair& pair : pairs) recording.from_client(send(0), pair);
    recording.from_server(ack(0), pairs[0]);
    for (std::uint32_t psn = 0; psn < count; ++psn) recording.from_client(ack(0x2000 + psn), pairs[0]);

    Analyser analyser{{}, placements};
    recording.feed(analyser);
    EXPECT_EQ(std::ranges::count(placements.frames, recording.frames().size()), 1);
}

TEST(Tracker, PairsQpsThatShareTheirPsnsBySourcePort) {
    Recording recording;
    for (const std::uint16_t i : std::array<std::uint16_t, 3>{0, 1, 2})
        recording.from_client(send(0), nccl_pair(i, 0xD000 + i));
    for (const std::uint16_t i : std::array<std::uint16_t, 3>{2, 0, 1})
        recording.from_server(ack(0), nccl_pair(i, 0xD000 + i));
    EXPECT_THAT(pairs_in(recording.analyse()),
                ElementsAre(std::pair{0x100, 0x200}, std::pair{0x101, 0x201}, std::pair{0x102, 0x202}));
}

TEST(Tracker, PairsQpsThatShareTheirPsnsAndPortByTiming) {
    Recording recording;
    for (const std::uint32_t i : {1U, 0U, 2U})
        recording.from_client(send(0), nccl_pair(i, 0xD000)).from_server(ack(0), nccl_pair(i, 0xD000));
    EXPECT_THAT(pairs_in(recording.analyse()),
                ElementsAre(std::pair{0x100, 0x200}, std::pair{0x101, 0x201}, std::pair{0x102, 0x202}));
}

TEST(Tracker, PairsASequenceNakWithTheRequestsBehindItsGap) {
    const Pair low{.client_psn = Psn{1000}};
    EXPECT_THAT(
        pairs_in(Recording{}.from_client(send(1), low).from_server(ack(0, Syndrome::sequence_error), low).analyse()),
        ElementsAre(std::pair{0x100, 0x11}));
}

TEST(Tracker, LinksEachRequestToItsAnswerAcrossTheWrap) {
    Recording recording;
    recording.from_client(send(0)).from_client(send(1)).from_client(read(2, 2 * mtu)).from_client(send(4));
    recording.from_server(ack(1))
        .from_server(read_response(2, mtu, first))
        .from_server(read_response(3, mtu, last))
        .from_server(ack(4));
    const Analysis analysis = recording.analyse();
    EXPECT_THAT(analysis.answers, testing::IsSupersetOf(std::vector<std::pair<FrameNumber, FrameNumber>>{
                                      {1, 5}, {2, 5}, {3, 6}, {4, 8}}));
    EXPECT_THAT(analysis.list(), IsEmpty());
    EXPECT_EQ(analysis.connections.at(0).coverage, 1);
    EXPECT_EQ(analysis.connections.at(0).path_mtu, PathMtu::mtu1024);
}

TEST(Tracker, TakesAGapThatTheResponderAcknowledgesForTheCapturesLoss) {
    const Analysis analysis = Recording{}
                                  .from_client(send(0))
                                  .from_client(send(1, mtu, first))
                                  .from_client(send(3))
                                  .from_server(ack(3))
                                  .analyse();
    EXPECT_THAT(analysis.list(), ElementsAre("note capture-loss@3"));
    EXPECT_EQ(analysis.connections.at(0).verdict, Verdict::healthy);
    EXPECT_EQ(analysis.connections.at(0).coverage, 0.75);
}

TEST(Tracker, AcceptsAnAckRecordedBeforeItsRequest) {
    const Analysis analysis =
        Recording{}.from_client(send(0)).from_server(ack(0)).from_server(ack(1)).from_client(send(1)).analyse();
    EXPECT_THAT(analysis.list(), IsEmpty());
    EXPECT_THAT(analysis.answers, Contains(std::pair<FrameNumber, FrameNumber>{4, 3}));
}

TEST(Tracker, TakesTheSameBytesAfterANakForAResendAndNotACopy) {
    Recording recording{Framing::roce_v2_ipv6};
    recording.from_client(send(0)).from_client(send(1)).from_server(ack(0, Syndrome::sequence_error));
    recording.from_client(send(0)).from_client(send(1)).from_server(ack(1));
    const Analysis analysis = recording.analyse();
    EXPECT_THAT(analysis.list(), ElementsAre("warning sequence-nak@3"));
    EXPECT_EQ(analysis.connections.at(0).verdict, Verdict::recovered);
}

TEST(Tracker, TakesThePathMtuFromCm) {
    Mad rep = build_cm(CmKind::rep, TransactionId{7}, CommunicationId{2}, client_id);
    edit_cm<CmRep>(rep).set(CmRep::qpn, Pair{}.server_qp).set(CmRep::starting_psn, Pair{}.client_psn);
    const Analysis analysis = Recording{}
                                  .from_client(management(req(Pair{}.client_qp)))
                                  .from_server(management(rep))
                                  .from_client(send(0, 2048))
                                  .analyse();
    EXPECT_THAT(pairs_in(analysis), ElementsAre(std::pair{0x100, 0x11}));
    EXPECT_THAT(analysis.list(), ElementsAre("error payload-size@3"));
}

}  // namespace
}  // namespace rdmascope::test
