// Findings and diagnoses name the right cause, party and advice.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

using enum Position;

Recording with_jumbo_mtu() {
    return Recording{}.connect(
        [](Editor<CmReq> request, Editor<CmRep>) { request.set(CmReq::path_mtu, PathMtu::mtu4096); });
}

Recording& retried(Recording& recording, const Draft& request, int sends) {
    for (int i = 0; i < sends; ++i) recording.wait(67ms).from_client(request);
    return recording;
}

TEST(Mtu, IsSuspectedBehindTheDropWhenOnlyTheEndsOfMessagesArrive) {
    for (const Recording& recording : {Recording{}, with_jumbo_mtu()}) {
        for (const std::uint32_t answered : {0U, 2U}) {
            Recording stuck = Recording{recording}.exchange(answered).from_client(send(answered + 2, 100, last));
            stuck.from_server(ack(answered, Syndrome::sequence_error).with(&Headers::msn, answered));
            const Analysis analysis = retried(stuck, send(answered + 2, 100, last), 7).analyse();
            EXPECT_THAT(analysis.told(), says("unanswered: ", "more than 100 bytes", "path MTU", "to 4192 or more"));
            EXPECT_THAT(analysis.list(), Not(Contains(HasSubstr("first-psn"))));
        }
    }
}

TEST(Mtu, IsSuspectedWhenOnlyTheEndsOfReadResponsesArrive) {
    Recording recording = with_jumbo_mtu().exchange(1);
    for (int sends = 0; sends < 8; ++sends)
        recording.wait(67ms).from_client(read(1, 4196)).from_server(read_response(2, 100, last).with(&Headers::msn, 2));
    EXPECT_THAT(recording.analyse().told(), says("no packet from 192.0.2.1 with more than 100 bytes", "path MTU"));
}

TEST(Mtu, IsNotSuspectedOnceAFullPacketHasArrived) {
    Recording recording;
    recording.from_client(send(0, mtu, first)).from_client(send(1, 8, last)).from_server(ack(1, 1U));
    EXPECT_THAT(retried(recording, send(3, 100, last), 8).analyse().told(), Not(HasSubstr("MTU")));
}

TEST(Uc, AGapIsNoted) {
    const Analysis analysis =
        Recording{}.from_client(send(0, 64, only, Service::uc)).from_client(send(2, 64, only, Service::uc)).analyse();
    EXPECT_THAT(analysis.list(), ElementsAre("note uc-gap@2"));
    EXPECT_THAT(analysis.told(), says("lacks 1 PSN", "Either the network lost"));
}

TEST(Wording, AConsumerRejectNamesBothGids) {
    Mad request = req(Qpn{0x100});
    edit_path(request, CmReq::primary_path).set(CmPath::remote_gid, gid("192.0.2.99").bytes);
    Mad rej = build_cm(CmKind::rej, TransactionId{7}, {}, client_id);
    edit_cm<CmRej>(rej).set(CmRej::reason, RejectReason::consumer);
    const Analysis analysis = Recording{}.from_client(management(request)).from_server(management(rej)).analyse();
    EXPECT_THAT(message_of(analysis.findings.at(0)), says("the rejected application"));
    EXPECT_THAT(message_of(analysis.findings.at(1)), says("GID 192.0.2.99", "went to 192.0.2.1"));
    EXPECT_THAT(analysis.told(), says("GID 192.0.2.99", "went to 192.0.2.1"));
}

TEST(Wording, AnUnansweredReqHasNoCompletion) {
    Recording recording;
    for (int sent = 0; sent < 3; ++sent) recording.from_client(management(req(Qpn{0x100}))).wait(4s);
    EXPECT_THAT(message_of(recording.analyse().findings.back()),
                testing::AllOf(HasSubstr("RDMA_CM_EVENT_UNREACHABLE"), Not(HasSubstr("retry exceeded"))));
}

TEST(Wording, EndlessRetriesPromiseNoStatus) {
    Recording recording;
    const Analysis analysis = retried(recording.exchange(1), send(1), 20).analyse();
    EXPECT_THAT(analysis.told(), says("the application waits without a completion"));
    EXPECT_EQ(diagnose(analysis.connections.at(0)).status, std::nullopt);
}

TEST(Wording, ARefusedSendGetsNoAdviceOnRKeys) {
    EXPECT_THAT(Recording{}.from_client(send(0)).from_server(ack(0, Syndrome::remote_access_error)).analyse().told(),
                testing::AllOf(HasSubstr("receive buffers on 192.0.2.1"), Not(HasSubstr("R_Key"))));
}

TEST(Wording, OneDirectionClaimsNothingAboutTheOther) {
    EXPECT_THAT(Recording{}.from_server(ack(0, Syndrome::invalid_request)).analyse().told(),
                says("refused: ", "holds only that direction", "path MTUs may differ"));
    Recording recording;
    EXPECT_THAT(
        retried(recording.from_client(send(0)), send(1), 4).analyse().told(),
        testing::AllOf(says("holds only the packets from 192.0.2.2", "may have succeeded", "those got responses"),
                       Not(HasSubstr("got no response"))));
}

TEST(Wording, CnpsNameTheirCountersUnderAnyVerdict) {
    Recording recording;
    retried(recording.exchange(1).from_server({{.opcode = Opcode{0x81}}}), send(1), 2).from_server(ack(1, 2U));
    EXPECT_THAT(recording.analyse().told(),
                says("recovered: ", "local_ack_timeout_err", "rp_cnp_handled at 192.0.2.2"));
}

}  // namespace
}  // namespace rdmascope::test
