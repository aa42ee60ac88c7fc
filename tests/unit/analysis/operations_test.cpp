// What holds for every protocol on top of RDMA: recognition, pairing, timing and timeouts. NVMe-oF stands for all.

#include <random>

#include "tests/unit/support/storage_study.hpp"

namespace rdmascope::test::storage {
namespace {

Talk after_one_read(Talk talk = {}) {
    return talk.connect(4420).request(nvme_read(9, 0)).push(pattern(4096)).reply(nvme_completion(9));
}

Draft send_of(std::int64_t psn, const ByteVector& bytes) {
    Draft draft = send(psn, 0);
    draft.payload = bytes;
    return draft;
}

TEST(Recognition, NeedsNoCmAndNoUsualPort) {
    for (const Framing framing : all_framings) {
        EXPECT_EQ(Study{Talk{Recording{framing}}.request(nvme_read(1))}.protocol(), "nvme-of");
        EXPECT_EQ(Study{Talk{Recording{framing}}.connect(7000).request(nfs3_getattr(1))}.protocol(), "nfs");
    }
    EXPECT_EQ(Study{Talk{}.connect(7000, {0, 0, 1, 0, 128, 0, 127, 0})}.protocol(), "nvme-of");
    EXPECT_EQ(Study{Talk{}.connect(7000, words({0xF6AB0E18, 0x01000303}))}.protocol(), "nfs");
    EXPECT_EQ(Study{Talk{}.connect(7000, {0, 0, 1, 0, 128, 0, 128, 0})}.protocol(), "");
}

TEST(Recognition, FindsTheClientWhenTheCaptureStartsWithTheServer) {
    const Study study{
        Talk{}.push(pattern(4096)).reply(nvme_completion(1)).request(nvme_read(1)).reply(nvme_completion(1))};
    EXPECT_THAT(study.outcomes(), ElementsAre("Read LBA 256: succeeded"));
    EXPECT_EQ(study.last().reply.frame, 10);
    EXPECT_EQ(study.summary().hosts.requester, Address{client});
}

TEST(Recognition, WithdrawsWhenTheMessagesDoNotFitThePort) {
    for (const int port : {4420, 20049, 3260, 445}) {
        const Study study{Talk{}.connect(static_cast<std::uint16_t>(port)).request(pattern(100)).reply(pattern(16))};
        EXPECT_EQ(study.protocol(), "") << port;
        EXPECT_THAT(study.list(), IsEmpty());
    }
    EXPECT_THAT(Study{Talk{}.connect(4420).request(nfs3_getattr(1)).reply(rpc_reply(1, {0}))}.outcomes(),
                ElementsAre("GETATTR: succeeded"));
}

TEST(Recognition, IsNeverTriggeredByRandomPayloads) {
    std::mt19937 random{4420};
    for (int round = 0; round < 300; ++round) {
        // Real payloads are often mostly zeros and small numbers, which come much closer to a header than noise does.
        const auto next_byte = [&]() -> Byte {
            return static_cast<Byte>(round % 2 == 0 ? random() : random() % 4 == 0 ? random() % 3 : 0);
        };
        Talk talk;
        for (int exchange = 0; exchange < 8; ++exchange) {
            ByteVector bytes(std::array{16U, 20U, 64U, 76U, 200U}.at(random() % 5));
            std::ranges::generate(bytes, next_byte);
            talk.request(bytes).reply(to_vector(clip(bytes, 0, 16)));
        }
        const Study study{talk};
        ASSERT_EQ(study.protocol(), "") << round;
        ASSERT_THAT(study.list(), IsEmpty());
    }
}

TEST(Recognition, BlankedMessagesKeepTheProtocolAndTheirTimes) {
    Talk talk = Talk{}.connect(4420);
    for (int command = 0; command < 3; ++command) talk.request(ByteVector(64)).wait(5ms).reply(ByteVector(16));
    const Study study{talk};
    EXPECT_EQ(study.protocol(), "nvme-of");
    EXPECT_THAT(study.outcomes(), IsEmpty());
    EXPECT_THAT(std::optional{study.summary().exchanges.value().server_time.max()}, is_about(5ms));
    EXPECT_THAT(study.told(), HasSubstr("cannot show whether all operations succeeded"));
}

TEST(Recognition, CutMessagesGiveWhatTheyCanAndNoFalseFailure) {
    const Talk talk = after_one_read().request(nvme_read(1)).reply(nvme_completion(1, 0x281)).wait(3s).disconnect();
    constexpr std::size_t headers = 54;
    EXPECT_THAT(Study(talk, headers + 50).outcomes(), ElementsAre("Read LBA 0: succeeded", "Read LBA 256: failed"));
    EXPECT_THAT(Study(talk, headers + 42).outcomes(), ElementsAre("Read: succeeded", "Read: failed"));
    const Talk healthy = after_one_read().request(nvme_read(1)).reply(nvme_completion(1)).wait(3s).disconnect();
    for (std::size_t snap_length = headers; snap_length < 330; ++snap_length)
        ASSERT_THAT(Study(healthy, snap_length).list(), Not(Contains(HasSubstr("operation-")))) << snap_length;
}

TEST(Pairing, ARetransmissionIsNoSecondOperation) {
    Talk talk = after_one_read();
    talk.acks = false;
    talk.request(nvme_read(1)).wait(70ms).add(0, send_of(1, nvme_read(1))).acknowledge(0);
    talk.reply(nvme_completion(1, 0x281)).wait(70ms).add(1, send_of(5, nvme_completion(1, 0x281))).acknowledge(1);
    const Study study{talk};
    EXPECT_THAT(study.outcomes(), ElementsAre("Read LBA 0: succeeded", "Read LBA 256: failed"));
    EXPECT_EQ(study.totals.kinds.at(0).failed, 1);
    EXPECT_THAT(study.last().latency, is_about(140200us));
    EXPECT_THAT(study.last().server_time, is_about(0ms));
}

TEST(Pairing, RepliesMayComeInAnyOrder) {
    Talk talk = after_one_read().request(nvme_read(1, 1)).request(nvme_read(2, 2)).request(nvme_read(3, 3));
    const Study study{talk.reply(nvme_completion(3)).reply(nvme_completion(1, 0x080)).reply(nvme_completion(2))};
    EXPECT_THAT(study.outcomes(), ElementsAre("Read LBA 0: succeeded", "Read LBA 1: failed", "Read LBA 2: succeeded",
                                              "Read LBA 3: succeeded"));
    EXPECT_EQ(study.summary().max_depth, 3);
}

TEST(Pairing, AMissedReplyDoesNotShiftTheLaterUsesOfItsTag) {
    Talk talk = after_one_read().request(nvme_read(1, 1)).miss(2).reply(nvme_completion(1));
    const Study study{talk.request(nvme_read(1, 2)).reply(nvme_completion(1, 0x281)).wait(5s).disconnect()};
    EXPECT_THAT(study.outcomes(), ElementsAre("Read LBA 0: succeeded", "Read LBA 1: unknown", "Read LBA 2: failed"));
}

TEST(Pairing, ACaptureMayHoldEachDirectionInBatches) {
    Talk talk = after_one_read();
    talk.add(1, ack(1, 2U)).add(1, send_of(5, nvme_completion(1, 0x281)));
    talk.add(0, send_of(1, nvme_read(1, 1))).add(0, send_of(2, nvme_read(1, 2))).add(0, send_of(3, nvme_read(1, 3)));
    talk.add(1, ack(2, 3U)).add(1, send_of(6, nvme_completion(1, 0x080)));
    talk.add(1, ack(3, 4U)).add(1, send_of(7, nvme_completion(1)));
    EXPECT_THAT(Study{talk}.outcomes(), ElementsAre("Read LBA 0: succeeded", "Read LBA 1: failed", "Read LBA 2: failed",
                                                    "Read LBA 3: succeeded"));
}

TEST(Pairing, AFailureCountsEvenIfTheCaptureMissedItsRequest) {
    const Study study{after_one_read().miss(1).request(nvme_read(1)).reply(nvme_completion(1, 0x281))};
    EXPECT_THAT(study.told_causes(), ElementsAre(says("nvme-command-failed", "a command that the capture lacks")));
}

TEST(Pairing, ADamagedReplyIsReadFromItsRetransmission) {
    Talk talk = after_one_read().request(nvme_read(1));
    talk.add(1, send_of(5, nvme_completion(1, 0x281)).with({.icrc = 0x1234567})).wait(70ms).reply(nvme_completion(1));
    EXPECT_THAT(Study{talk}.outcomes(), ElementsAre("Read LBA 0: succeeded", "Read LBA 256: succeeded"));
}

TEST(Pairing, ForgetsTheOldestOperationsAtItsLimit) {
    Talk talk = after_one_read();
    for (std::size_t id = 0; id <= limits::open_operations.max; ++id)
        talk.request(nvme_read(static_cast<std::uint16_t>(id)));
    EXPECT_THAT(Study{talk}.list(), ElementsAre(HasSubstr("limit-reached")));
}

TEST(Timing, IsTheSameWhereverTheCapturePointIs) {
    for (const Duration to_server : {0ms, 10ms, 40ms}) {
        Talk talk = after_one_read({.to_server = to_server, .to_client = 40ms - to_server});
        talk.request(nvme_read(1)).wait(200ms).acks = false;
        talk.push(pattern(4096)).reply(nvme_completion(1)).acknowledge(1).acks = true;
        EXPECT_THAT(Study{talk}.last().latency, is_about(240ms));
        EXPECT_THAT(Study{talk}.last().server_time, is_about(200ms));

        // Each RDMA READ is another round trip.
        talk.request(nvme_write(2)).wait(1ms).pull(pattern(2048)).pull(pattern(2048), buffer_address + 2048);
        talk.wait(7ms).reply(nvme_completion(2));
        EXPECT_THAT(Study{talk}.last().latency, is_about(128ms));
        EXPECT_THAT(Study{talk}.last().server_time, is_about(8ms));
    }
}

TEST(Timing, OperationsMayShareAnRKey) {
    Talk talk = after_one_read().request(nvme_read(1, 1)).request(nvme_read(2, 2, buffer_address + 4096));
    talk.to_client = 30ms;
    talk.push(pattern(4096), buffer_address + 4096).to_client = 100us;
    const Study study{talk.reply(nvme_completion(2)).reply(nvme_completion(1))};
    EXPECT_THAT(study.last().server_time, is_about(0ms));
    EXPECT_GT(std::next(study.operations.begin())->second.server_time, 30ms);
}

TEST(Timing, AReplyThatIsLostBeforeTheCapturePointIsNotTheServersDelay) {
    Talk talk = after_one_read().request(nvme_read(1, 1)).request(nvme_read(2, 2));
    talk.add(1, send_of(6, nvme_completion(1))).add(0, ack(5, Syndrome::sequence_error).with(&Headers::msn, 2));
    talk.wait(50ms).add(1, send_of(5, nvme_completion(2))).add(1, send_of(6, nvme_completion(1))).add(0, ack(6, 4U));
    EXPECT_THAT(Study{talk}.last().latency, is_about(50100us));
    EXPECT_THAT(Study{talk}.last().server_time, is_about(0ms));
}

TEST(Timing, TheWaitAfterAnRnrNakIsTheServers) {
    Talk talk = after_one_read();
    talk.add(0, send_of(1, nvme_read(1))).add(1, ack(1, Syndrome{0x20}).with(&Headers::msn, 1)).wait(655ms);
    EXPECT_THAT(Study{talk.request(nvme_read(1)).reply(nvme_completion(1))}.last().server_time, is_about(655ms));
}

TEST(Timing, AnUnknownProtocolIsTimedWhileItsEndsTakeTurns) {
    Talk talk;
    for (int exchange = 0; exchange < 3; ++exchange) talk.request(pattern(32)).wait(4ms).reply(pattern(32));
    EXPECT_EQ(Study{talk}.summary().exchanges.value().latency.count(), 3);
    EXPECT_THAT(std::optional{Study{talk}.summary().exchanges.value().server_time.max()}, is_about(4ms));
    EXPECT_EQ(Study{talk.request(pattern(32)).request(pattern(32))}.connections.at(0).protocol, nullptr);
}

TEST(Timeout, IsAnErrorWhenTheHostGivesUp) {
    const Study study{after_one_read().request(nvme_read(1)).wait(3s).disconnect()};
    EXPECT_EQ(study.verdict(), Verdict::application_error);
    EXPECT_THAT(study.told_causes(), ElementsAre(says("nvme-command-timeout", "Read of LBA 256", "in 3 s",
                                                      "192.0.2.2 closed the connection")));
    EXPECT_EQ(study.totals.kinds.at(0).unanswered, 1);
    EXPECT_EQ(Study{Talk{}.request(nvme_read(1)).wait(3s).disconnect()}.verdict(), Verdict::application_error);
}

TEST(Timeout, StandsIfTheReplyComesAfterTheHostHasGivenUp) {
    const Study study{after_one_read().request(nvme_read(1)).wait(3s).disconnect().reply(nvme_completion(1))};
    EXPECT_EQ(study.last().outcome, OperationOutcome::unanswered);
}

TEST(Timeout, IsOnlyPossibleWhileTheConnectionIsOpen) {
    const auto after = [](Duration wait) {
        return Study{after_one_read().request(nvme_read(1)).wait(wait).request(nvme_read(2)).reply(nvme_completion(2))};
    };
    EXPECT_EQ(after(500ms).verdict(), Verdict::healthy);
    EXPECT_EQ(after(5s).verdict(), Verdict::incomplete);
    EXPECT_THAT(after(5s).list(), ElementsAre("warning operation-unanswered@13"));
    EXPECT_EQ(after(5s).causes.at(0).certainty, Certainty::possible);
    EXPECT_THAT(after(31s).list(), ElementsAre("error operation-unanswered@13"));
}

TEST(Timeout, IsNotClaimedIfTheCaptureMayHaveMissedTheReply) {
    const Talk sent = after_one_read().request(nvme_read(1));
    ByteVector shut_down = nvme_command(3, 0x7F, 0x00);
    put_le(put_le(shut_down, 44, 4, 0x14), 48, 4, 0x4001);
    std::vector<Talk> talks{
        Talk{sent}.miss(1).reply(nvme_completion(1)),  // its ACK shows it
        Talk{sent}.miss(2).reply(nvme_completion(1)).request(nvme_read(2)).reply(nvme_completion(2)),
        Talk{sent}.push(pattern(4096)).miss(2).reply(nvme_completion(1)),
        Talk{sent}.miss(2).reply(nvme_completion(1)).wait(5s).request(shut_down),
        after_one_read().add(0, send_of(1, nvme_read(1))),  // the server's direction ends
    };
    for (Talk& talk : talks) EXPECT_EQ(Study{talk.wait(3s).disconnect()}.outcomes().at(1), "Read LBA 256: unknown");
}

TEST(Timeout, IsNotClaimedOnADeviceThatWasThatSlowBefore) {
    Talk talk = after_one_read().request(nvme_read(1)).wait(4s).reply(nvme_completion(1));
    EXPECT_EQ(Study{talk.request(nvme_read(2)).wait(3s).disconnect()}.verdict(), Verdict::healthy);
}

TEST(Timeout, DoesNotBlameTheServerForTheTimeOfRetransmissions) {
    Talk talk = after_one_read().request(nvme_write(1));
    talk.add(1, read(5).at(buffer_address, buffer_key, 1024)).wait(2s).pull(pattern(1024));
    EXPECT_EQ(Study{talk}.last().outcome, OperationOutcome::unknown);
    const Study study{talk.disconnect()};
    EXPECT_THAT(study.told_causes().back(), says("nvme-command-timeout", "went to retransmissions"));
    EXPECT_EQ(study.causes.back().culprit, std::nullopt);
}

TEST(Timeout, ComesAfterTheTransportFaultThatCausedIt) {
    Talk talk = after_one_read();
    for (int sends = 0; sends < 8; ++sends) talk.add(0, send_of(1, nvme_read(1))).wait(500ms);
    const Study study{talk.disconnect()};
    EXPECT_EQ(study.verdict(), Verdict::unanswered);
    EXPECT_THAT(study.told_causes().back(),
                says("nvme-command-timeout", "The transport between these hosts has failed"));
    EXPECT_EQ(study.causes.back().culprit, std::nullopt);
}

}  // namespace
}  // namespace rdmascope::test::storage
