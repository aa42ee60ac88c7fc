// Connections that die without a run of retries, and healthy ones whose last answer the capture lacks.

#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

using testing::Each;
using testing::StartsWith;

/// The capture goes on for this long, with other traffic.
Analysis after(Duration time, Recording recording) {
    return recording.wait(time).frame(ByteVector(60)).analyse();
}

TEST(Ending, ARequestIsUnansweredWhenItsFewRetriesAreUsedUp) {
    Recording none = Recording{}.connect_with(14, 0).exchange(2).from_client(send(2));
    EXPECT_THAT(after(2s, none).list(), ElementsAre("error request-unanswered@8"));
    EXPECT_THAT(after(2s, none).told(),
                says("unanswered: ", "sent once", "retry count of 0", "unless the capture missed", "status 12"));
    EXPECT_THAT(after(200ms, none).list(), IsEmpty());

    Recording one = Recording{}.connect_with(14, 1).from_client(send(0)).wait(67ms).from_client(send(0));
    EXPECT_THAT(after(2s, one).told(), says("unanswered: ", "sent 2 times", "retry count of 1"));
    EXPECT_THAT(after(200ms, one).told(), StartsWith("incomplete: "));
}

TEST(Ending, ARequesterThatGoesOnOrClosesInTimeHasHadItsAnswer) {
    const Recording sent = Recording{}.connect_with(14, 0).exchange(2).from_client(send(2));
    EXPECT_THAT(after(2s, Recording{sent}.wait(1s).from_client(send(3))).list(), Each(StartsWith("note")));
    EXPECT_THAT(after(2s, Recording{sent}.from_client(management(from_active_side(CmKind::dreq)))).list(), IsEmpty());
}

TEST(Ending, ANakMayFindNoRetryLeft) {
    Recording not_ready;
    not_ready.connect([](Editor<CmReq>, Editor<CmRep> rep) { rep.set(CmRep::rnr_retry_count, 0); });
    const Analysis analysis = not_ready.from_client(send(0)).from_server(ack(0, rnr_nak(12))).analyse();
    EXPECT_THAT(analysis.list(), Contains("error retries-exhausted@5"));
    EXPECT_THAT(analysis.told(), says("RNR retry count is exhausted", "status 13"));

    Recording gap = Recording{}.connect_with(14, 0).exchange(1).from_client(send(2));
    gap.from_server(ack(1, Syndrome::sequence_error).with(&Headers::msn, 1));
    EXPECT_THAT(gap.findings(), Contains("error retries-exhausted@7"));
    EXPECT_THAT(gap.analyse().told(),
                says("Retry count exhausted", "The application on 192.0.2.2 gets retry exceeded"));
}

TEST(Ending, APeerGoesSilent) {
    const Recording retried = Recording{}.exchange(2).from_client(send(2)).wait(67ms).from_client(send(2));
    EXPECT_THAT(after(10s, retried).list(), Contains("error request-unanswered@6"));

    const Recording waiting = Recording{}.exchange(2).from_client(send(2)).from_client(send(3)).from_client(send(4));
    EXPECT_THAT(after(10s, waiting).list(), ElementsAre("warning request-unanswered@5"));
    EXPECT_THAT(after(10s, waiting).told(), says("incomplete: 3 requests got no response", "starting at frame 5",
                                                 "192.0.2.1 has stopped responding"));
    EXPECT_THAT(after(100ms, waiting).list(), IsEmpty());
}

TEST(Ending, ACaptureThatLacksRequestsMayLackAnswersToo) {
    Recording recording = Recording{}.exchange(2).from_client(send(5)).from_client(send(6)).from_client(send(9));
    EXPECT_THAT(after(10s, recording).list(), Each(StartsWith("note")));
}

TEST(Ending, OneMissingAnswerThatDrawsNoRetryIsANote) {
    for (Recording recording : {Recording{}, Recording{}.connect_with(14)}) {
        const Analysis analysis = after(10s, recording.exchange(2).from_client(send(2)));
        EXPECT_THAT(analysis.list(), ElementsAre(StartsWith("note request-unanswered")));
        EXPECT_THAT(analysis.told(),
                    says("inconclusive: ", "not complete in the next 10 s", "the capture missed the response"));
    }
}

}  // namespace
}  // namespace rdmascope::test
