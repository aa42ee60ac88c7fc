// A verdict claims only what the capture shows.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

using testing::Each;
using testing::StartsWith;

Verdict verdict_of(const Recording& recording) {
    return recording.analyse().connections.at(0).verdict;
}

Recording then_silence(Recording recording) {
    return recording.wait(30s).frame(ByteVector(60));
}

TEST(Verdict, HealthyNeedsCompletedWork) {
    EXPECT_EQ(verdict_of(Recording{}.connect().exchange(2).from_client(send(2))), Verdict::healthy);
    EXPECT_EQ(verdict_of(Recording{}.connect().from_client(send(0))), Verdict::inconclusive);
    EXPECT_EQ(verdict_of(Recording{}.from_client(management(req(Qpn{0x100})))), Verdict::inconclusive);

    EXPECT_EQ(verdict_of(then_silence(Recording{}.connect().exchange(1).from_client(send(1, mtu, Position::first)))),
              Verdict::inconclusive);
    EXPECT_EQ(verdict_of(Recording{}.connect().from_server(ack(0, 1U))), Verdict::one_sided);

    Recording half_read = Recording{}.exchange(1).from_client(read(1, 3 * mtu));
    half_read.from_server(read_response(1, mtu, Position::first));
    EXPECT_EQ(verdict_of(half_read), Verdict::healthy);
    EXPECT_EQ(verdict_of(then_silence(half_read)), Verdict::inconclusive);
}

TEST(Verdict, AnErrorMakesAConnectionFaulty) {
    const Draft too_short = write(0, 64).with(&Headers::length, 128);
    EXPECT_EQ(verdict_of(Recording{}.from_client(too_short).from_server(ack(0, 1U))), Verdict::faulty);
}

TEST(Verdict, ACutResponseIsNeitherAnAckNorANak) {
    Recording recording;
    for (int retry = 0; retry < 9; ++retry) {
        recording.wait(5ms).from_client(send(0)).from_server(ack(0, rnr_nak(12)));
        recording.last_frame().resize(recording.last_frame().size() - Aeth::size - icrc_size);
    }
    const Analysis analysis = then_silence(recording).analyse();
    EXPECT_THAT(analysis.told(), says("inconclusive: ", "snap length of at least 58 bytes"));
    EXPECT_THAT(analysis.list(), Each(Not(StartsWith("error"))));
    EXPECT_THAT(analysis.causes, IsEmpty());
}

TEST(Verdict, RetriesThatAreFasterThanAMirrorCopyAreStillRetries) {
    for (Recording recording : {Recording{Framing::roce_v2_ipv6}.connect_with(4), Recording{Framing::roce_v2_ipv6}}) {
        recording.exchange(2);
        for (int sends = 0; sends < 8; ++sends) recording.from_client(send(2)).wait(56us);
        EXPECT_EQ(verdict_of(recording), Verdict::unanswered);
    }
}

TEST(Verdict, RetriesThatAreAnsweredInVainAreAnError) {
    const auto answered = [](Recording recording, int retries, Duration timeout) {
        recording.exchange(2);
        for (int sends = 0; sends <= retries; ++sends)
            recording.from_client(send(2)).from_server(ack(2, 3U)).wait(timeout);
        return recording;
    };
    EXPECT_EQ(verdict_of(answered(Recording{Framing::roce_v2_ipv6}.connect_with(4), 7, 46us)), Verdict::unanswered);
    EXPECT_EQ(verdict_of(answered(Recording{Framing::roce_v2_ipv6}, 7, 46us)), Verdict::unanswered);
    EXPECT_EQ(verdict_of(answered(Recording{}, 3, 17ms)), Verdict::unanswered);
    EXPECT_EQ(verdict_of(answered(Recording{}.connect_with(14, 2), 2, 67ms)), Verdict::unanswered);
    EXPECT_EQ(verdict_of(answered(Recording{}, 2, 67ms)), Verdict::recovered);
    EXPECT_EQ(verdict_of(answered(Recording{}, 6, 67ms).from_client(send(3)).from_server(ack(3, 4U))),
              Verdict::recovered);
}

TEST(Verdict, AReadThatLacksTheSameResponseOnEveryRetryIsAnError) {
    Recording recording = Recording{}.connect_with(14).exchange(1);
    for (int sends = 0; sends < 8; ++sends)
        recording.from_client(read(1, mtu + 100)).from_server(read_response(2, 100, Position::last)).wait(67ms);
    EXPECT_THAT(recording.findings(), Contains(StartsWith("error no-progress")));
    EXPECT_EQ(recording.analyse().cause_ids().at(0), "network-mtu likely");
}

TEST(Verdict, AReqThatIsCutBeforeItsServiceContradictsNoPacket) {
    Recording recording = Recording{}.from_client(management(req(Qpn{0x100})));
    recording.last_frame().resize(128);
    EXPECT_THAT(recording.from_server(send(0, 64, Position::only, Service::uc)).findings(),
                ElementsAre("note frame-cut@1"));
}

TEST(Verdict, TheActiveSideMayHaveAShorterTimeoutThanItsReqStates) {
    Recording recording = Recording{Framing::roce_v2_ipv6}.connect_with(20).exchange(2);
    for (int sends = 0; sends < 8; ++sends) recording.from_client(send(2)).from_server(ack(2, 3U)).wait(4ms);
    EXPECT_EQ(verdict_of(recording), Verdict::unanswered);
}

TEST(Verdict, RnrNaksAreAnErrorIfTheyNeverEndInProgress) {
    const auto not_ready = [](Recording recording, std::uint32_t psn, int naks) {
        for (int nak = 0; nak < naks; ++nak)
            recording.from_client(send(psn)).from_server(ack(psn, rnr_nak(1))).wait(1ms);
        return recording;
    };
    const auto is_error = Contains(StartsWith("error no-progress"));
    EXPECT_THAT(not_ready(Recording{}, 0, 8).findings(), is_error);
    EXPECT_THAT(not_ready(Recording{}, 0, 3).findings(), Not(is_error));
    EXPECT_THAT(then_silence(not_ready(Recording{}, 0, 3)).findings(), is_error);

    const Recording recovered = not_ready(Recording{}, 0, 15).from_client(send(0)).from_server(ack(0, 1U));
    EXPECT_THAT(then_silence(recovered).findings(), Not(is_error));
    EXPECT_THAT(not_ready(recovered, 1, 12).findings(), Not(is_error));
}

TEST(Verdict, TheReceiversAnswerOutranksARule) {
    const EnvelopeFaults fragmentable{.may_fragment = true};
    Recording accepted;
    for (std::uint32_t psn = 0; psn < 50; ++psn)
        accepted.from_client(send(psn).with(fragmentable)).from_server(ack(psn, psn + 1).with(fragmentable));
    EXPECT_EQ(verdict_of(accepted), Verdict::healthy);
    EXPECT_THAT(accepted.findings(), Each(StartsWith("warning ip-fragment")));

    const Draft no_partition = send(0).with(&Headers::pkey, PKey{});
    EXPECT_THAT(Recording{}.from_client(no_partition).from_server(ack(0, 1U)).findings(),
                ElementsAre("warning pkey-invalid@1"));
    EXPECT_THAT(Recording{}.from_client(no_partition).wait(67ms).from_client(no_partition).findings(),
                Contains("error pkey-invalid@1"));
}

TEST(Verdict, AReservedBitOnEveryPacketIsOneFinding) {
    Recording recording;
    for (std::uint32_t psn = 0; psn < 50; ++psn) {
        recording.from_client(send(psn));
        recording.last_frame().at(Ethernet::size + Ipv4::size + Udp::size + Bth::resv6a.offset) = 0x10;
        recording.from_server(ack(psn, psn + 1));
    }
    EXPECT_THAT(recording.findings(), ElementsAre("warning resv6a-nonzero@1"));
}

Recording datagrams(std::initializer_list<int> psns, Recording recording = Recording{}, const Pair& pair = {}) {
    for (const int psn : psns) {
        Draft draft = datagram(64);
        draft.psn = psn;
        recording.from_client(draft, pair);
    }
    return recording;
}

TEST(Verdict, UdPsnsCountOnlyIfTheSenderCounts) {
    EXPECT_THAT(datagrams({0, 1, 2, 5, 6}).analyse().told(), says("inconclusive: The capture lacks 2 PSNs"));
    EXPECT_EQ(verdict_of(datagrams({0, 1, 3, 2, 4})), Verdict::healthy);
    EXPECT_EQ(verdict_of(datagrams({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0})), Verdict::healthy);
    Recording ring = datagrams({0, 1, 2, 3, 4, 5});
    Recording reruns = ring;
    for (int round = 0; round < 4; ++round) {
        ring = datagrams({0, 1, 2, 3, 4, 5}, ring);
        reruns = datagrams({0, 1, 2, 3, 4, 5}, reruns.wait(2s));
    }
    EXPECT_THAT(ring.findings(), ElementsAre("warning ud-repeat@7"));
    EXPECT_THAT(reruns.findings(), IsEmpty());

    const Pair other_receiver{.server_qp = Qpn{0x12}};
    EXPECT_THAT(datagrams({5, 6}, datagrams({3, 4}, datagrams({0, 1, 2}), other_receiver)).findings(), IsEmpty());
}

TEST(Verdict, AMigrationToTheAlternatePathIsOneConnection) {
    Recording recording{Framing::ib_local};
    recording.connect([](Editor<CmReq> request, Editor<CmRep>) {
        ByteVector path;
        append_header<CmPath>(path).set(CmPath::local_lid, Lid{12}).set(CmPath::remote_lid, Lid{11});
        request.set(CmReq::alternate_path, path);
    });
    recording.exchange(2);
    for (int sends = 0; sends < 8; ++sends) recording.from_client(send(2)).wait(67ms);
    recording.with([](Envelope& envelope, bool to_server) {
        envelope.source_lid = to_server ? Lid{12} : Lid{11};
        envelope.destination_lid = to_server ? Lid{11} : Lid{12};
    });
    const Analysis analysis = recording.from_client(send(2)).from_server(ack(2, 3U)).analyse();
    ASSERT_EQ(analysis.connections.size(), 1);
    EXPECT_THAT(analysis.told(), says("recovered: ", "In frame 16, the connection moved to its alternate path"));
    EXPECT_THAT(analysis.list(), Each(StartsWith("warning request-resent")));
}

TEST(Verdict, ManyRetriesWithAGrowingTimerAreAdaptiveRetransmission) {
    const auto with_timer = [](int factor) {
        Recording recording = Recording{}.exchange(2);
        Duration timeout = 2ms;
        for (int sends = 0; sends < 12; ++sends) recording.from_client(send(2)).wait(timeout *= factor);
        return recording.analyse().told();
    };
    EXPECT_THAT(with_timer(2), says("roce_adp_retrans", "req_transport_retries_exceeded"));
    EXPECT_THAT(with_timer(1), says("Soft-RoCE never gives up"));
}

}  // namespace
}  // namespace rdmascope::test
