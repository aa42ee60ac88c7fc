// Problems that people have brought to public trackers and lists, and the answers that they needed.
// The report of a capture without any RDMA is in the end-to-end tests of input.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

Recording& retried(Recording& recording, const Draft& request) {
    for (int i = 0; i < 8; ++i) recording.from_client(request).wait(67ms);
    return recording;
}

TEST(FieldReport, TheNinthOfSixteenAgreedReadsIsRefused) {
    Recording recording;
    recording.connect([](Editor<CmReq>, Editor<CmRep> rep) { rep.set(CmRep::responder_resources, 16); });
    for (int psn = 0; psn < 9; ++psn) recording.from_client(read(psn));
    for (std::uint32_t psn = 0; psn < 8; ++psn) recording.from_server(read_response(psn).with(&Headers::msn, psn + 1));
    recording.from_server(ack(8, Syndrome::invalid_request).with(&Headers::msn, 8));
    EXPECT_THAT(recording.analyse().told(),
                says("refused: ", "READ in frame 12", "with 8 outstanding, although it had allowed 16",
                     "differ from its CM message", "status 9", "max_dest_rd_atomic"));
}

TEST(FieldReport, AQpnIsUsedAgainAfterAPowerCut) {
    Mad again = req(Pair{}.client_qp);
    edit_cm<CmIds>(again).set(CmIds::local, CommunicationId{99});
    Mad rej = build_cm(CmKind::rej, TransactionId{7}, {}, CommunicationId{99});
    edit_cm<CmRej>(rej).set(CmRej::reason, RejectReason::stale_connection);
    Mad dreq = reply(CmKind::dreq);
    edit_cm<CmDreq>(dreq).set(CmDreq::remote_qpn, Pair{}.client_qp);
    const auto reconnect = [&](Recording recording) {
        return recording.wait(60s)
            .from_client(management(again))
            .from_server(management(rej))
            .from_server(management(dreq))
            .wait(4s)
            .from_server(management(dreq))
            .analyse();
    };

    const Analysis alone = reconnect(Recording{});
    EXPECT_THAT(alone.told(),
                says("rejected: ", "stale connection", "still holds an earlier connection", "frame 3, gets no DREP"));
    const Analysis with_its_past = reconnect(Recording{}.connect());
    EXPECT_THAT(with_its_past.told(1), says("stale connection", "(connection 0)"));
    EXPECT_THAT(with_its_past.list(), Contains("warning cm-disconnect-unanswered@6"));
}

TEST(FieldReport, ASequenceNakNamesAPsnThatIsInTheTrace) {
    Recording recording;
    recording.from_client(write(0)).from_client(write(1)).from_server(ack(0, Syndrome::sequence_error));
    recording.from_client(write(0)).from_client(write(1)).from_server(ack(1, 2U));
    EXPECT_THAT(
        recording.analyse().told(),
        says("recovered: ", "passed the capture point, and was then dropped on the way to 192.0.2.1 or by that host",
             "packet_seq_err", "out_of_sequence"));
}

TEST(FieldReport, ResendsComeFasterThanTheRoundTrip) {
    Recording at_requester;
    Recording at_responder;
    for (const auto wait : {0ms, 2ms, 4ms, 8ms, 16ms}) {
        at_requester.wait(wait).from_client(write(0));
        at_responder.wait(wait).from_client(write(0)).from_server(ack(0, 1U));
    }
    at_requester.wait(10ms);
    for (const auto wait : {0ms, 2ms, 4ms, 8ms, 16ms}) at_requester.wait(wait).from_server(ack(0, 1U));

    for (const Recording& recording : {at_requester, at_responder})
        EXPECT_THAT(recording.analyse().told(),
                    says("recovered: 4 ", "retries", "spurious", "is shorter than the round trip"));
    EXPECT_THAT(at_requester.analyse().told(), Not(HasSubstr("dropped")));
}

TEST(FieldReport, TheSourceMacIsTheDestinationMac) {
    Recording recording;
    recording.with([](Envelope& it, bool) { it.destination_mac = it.source_mac; });
    EXPECT_THAT(Recording{recording}.from_client(send(0)).analyse().told(),
                says("one-sided: ", "addressed to the sender"));
    EXPECT_THAT(retried(recording, send(0)).analyse().told(),
                says("unanswered: ", "addressed to the sender: neighbour resolution is wrong"));
}

TEST(FieldReport, ManyQpsShareOneSourcePort) {
    const auto remarks = [](std::uint16_t port_step) {
        Recording recording;
        for (std::uint16_t i = 0; i < 8; ++i) {
            const Pair pair{Qpn{0x100U + i},
                            Qpn{0x200U + i},
                            Psn{std::uint64_t{0x10000} * (i + 1U)},
                            {},
                            static_cast<std::uint16_t>(0xD000 + i * port_step)};
            recording.from_client(send(0), pair).from_server(ack(0, 1U), pair);
        }
        return recording.analyse().remarks;
    };
    ASSERT_EQ(remarks(0).size(), 1);
    EXPECT_THAT(remarks(0)[0].message, says("8 of the 8 connections", "port 53248", "one ECMP or bond path"));
    EXPECT_TRUE(remarks(1).empty());
}

TEST(FieldReport, AnFpgaSendsOnePacketAndStops) {
    const Analysis analysis = Recording{}.from_client(write(0)).from_server(ack(0, 1U)).analyse();
    EXPECT_EQ(analysis.told(), "healthy: All requests were acknowledged, and no error is visible on the wire.");
    EXPECT_THAT(analysis.list(), IsEmpty());
}

TEST(FieldReport, AHomeMadeIcrcNeverMatches) {
    Recording recording;
    ByteVector& frame = recording.from_client(send(0)).last_frame();
    std::reverse(frame.end() - icrc_size, frame.end());
    EXPECT_THAT(message_of(recording.analyse().findings.at(0)), says("expected 0x", "swapped"));
}

TEST(FieldReport, OnlySmallPacketsAreAcknowledged) {
    Recording recording;
    recording.from_client(send(0)).from_server(ack(0, 1U));
    EXPECT_THAT(
        retried(recording, write(1, 4096)).analyse().told(),
        says("unanswered: The 4096-byte WRITE", "path MTU is probably larger than the network's MTU", "status 12"));
}

TEST(FieldReport, ALinkLocalSourceIsNeverAnswered) {
    Recording recording{Framing::roce_v2_ipv6};
    recording.with([](Envelope& it, bool) { it.source = gid("fe80::2"); });
    EXPECT_THAT(retried(recording, write(0)).analyse().told(),
                says("unanswered: ", "link-local, so the sender probably uses the wrong GID index",
                     "retry exceeded (status 12)", "local_ack_timeout_err"));
}

TEST(FieldReport, RnrNaksHaveTimerCodeZero) {
    Recording recording;
    recording.from_client(send(0))
        .from_server(ack(0, rnr_nak(0)))
        .wait(656ms)
        .from_client(send(0))
        .from_server(ack(0, 1U));
    recording.wait(164ms).from_client(send(1)).from_server(ack(1, 2U));
    EXPECT_THAT(recording.analyse().told(),
                says("receiver-not-ready: ", "was not ready once, in frame 2", "code 0 means a wait of 655.36 ms",
                     "656 ms, or 80% of the connection's duration", "The connection recovered"));
}

TEST(FieldReport, AReadHasAnotherDevicesKey) {
    const auto told = [](std::uint32_t key) {
        Recording recording;
        recording.from_client(write(0))
            .from_server(ack(0, 1U))
            .from_client(read(1).with(&Headers::key, MemoryKey{key}));
        return recording.from_server(ack(1, Syndrome::remote_access_error).with(&Headers::msn, 1)).analyse().told();
    };
    EXPECT_THAT(told(0xBAD),
                says("refused: ", "READ in frame 3", "R_Key 0xbad", "never worked on this connection", "status 10"));
    EXPECT_THAT(told(0x77), says("had worked before", "lacks the right for a remote READ"));
}

TEST(FieldReport, PauseFramesStandBesideSlowTraffic) {
    Recording recording;
    const Pair bystander{Qpn{0x101}, Qpn{0x12}, Psn{0x123456}, {}, 0xD000};
    recording.with([](Envelope& it, bool) { it.traffic_class = it.source_port == 0xD000 ? 0 : 26 << 2; });
    for (std::uint32_t psn = 0; psn < 10; ++psn) {
        recording.from_client(write(psn))
            .from_server(ack(psn, psn + 1))
            .from_client(write(psn), bystander)
            .from_server(ack(psn, psn + 1), bystander);
        recording.frame(pfc(3, 0xFFFF)).wait(290us).frame(pfc(3, 0)).wait(50us);
    }
    const Analysis analysis = recording.analyse();
    ASSERT_EQ(analysis.remarks.size(), 1);
    EXPECT_THAT(analysis.remarks[0].message,
                says("02:00:00:00:00:99 pauses priority 3", "for 3 ms: 76% of the capture's time",
                     "stop 1 connection (DSCP 26, probably priority 3)"));
    EXPECT_THAT(analysis.told(0), says("congested: ", "stopped the connection's priority for 2.7 ms"));
    EXPECT_EQ(analysis.connections.at(1).verdict, Verdict::healthy);
    EXPECT_THAT(recording.analyse({.link_speed = 400e9}).remarks[0].message, says("for 839 us", "at 400 Gb/s"));
}

TEST(FieldReport, PacketsArriveOutOfOrderWithoutANak) {
    const Draft signal = packet(Service::rc, Operation::write, Position::only, 3, 0, header_bit<Immdt>);
    const Analysis analysis = Recording{}
                                  .from_client(write(0))
                                  .from_client(write(2))
                                  .from_client(write(1))
                                  .from_client(signal)
                                  .from_server(ack(3, 4U))
                                  .analyse();
    EXPECT_THAT(analysis.told(), says("healthy: ", "reordering, not loss"));
    EXPECT_THAT(analysis.list(), ElementsAre("note out-of-order@3"));
}

}  // namespace
}  // namespace rdmascope::test
