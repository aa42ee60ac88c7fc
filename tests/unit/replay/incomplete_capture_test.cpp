// Captures that miss or reorder packets around a recovery. Each is the smallest of a kind that the simulation produces.

#include <fmt/format.h>

#include "replay/planner/planner.hpp"
#include "tests/unit/support/playing.hpp"
#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

class IncompleteCapture : public testing::Test {
protected:
    using enum Position;

    static constexpr Pair other{Qpn{0x200}, Qpn{0x22}, Psn{0x700000}, Psn{0x900000}};

    /// The outcome, each failed completion, and each remark that foretells one of those.
    std::string replayed_as(const Gid& host, const replay::PlanOptions& options = {}) const {
        replay::TraceRecorder recorder{Address{host}, {}};
        Analyser analyser{{}, recorder};
        recording.feed(analyser);
        replay::Remarks remarks;
        const replay::Plan plan = plan_replay(std::move(recorder).take(analyser), options, remarks);
        const replay::Result result = play_plan(plan);

        std::string text{to_string(result.outcome)};
        result.completions.for_each([&](const replay::ChannelCompletion& it) {
            if (it.completion.status != CompletionStatus::success)
                text += fmt::format("; {}: {}", it.completion.id, to_string(it.completion.status));
        });
        for (const replay::Remark& it : remarks.all()) {
            if (it.text.starts_with("expected to diverge") || it.text.starts_with("may complete"))
                text += fmt::format("; {}: {}", it.frame, it.text);
        }
        return text;
    }

    void expect_clean_match() const {
        EXPECT_EQ(replayed_as(client), "matched");
        EXPECT_EQ(replayed_as(server), "matched");
    }

    /// A SEND with the PSNs 0 and 1, which shows the path MTU.
    Recording& begin() {
        return recording.from_client(send(0, mtu, first)).from_client(send(1, 4, last)).from_server(ack(1));
    }

    /// The client may have so many in flight. Its ACK timeout is 17 ms.
    Recording& connect_for_two_reads() {
        const auto agree = [](Editor<CmReq> request, Editor<CmRep> rep) {
            request.set(CmReq::initiator_depth, 2);
            rep.set(CmRep::responder_resources, 2);
        };
        return recording.connect(agree, {}, 12);
    }

    /// The request for a READ that ends with 4 bytes at `last_psn`, or for its rest.
    static Draft read_from(std::uint32_t psn, std::uint32_t last_psn) {
        return read(psn).at(std::uint64_t{psn} * mtu, MemoryKey{0x77}, (last_psn - psn) * mtu + 4);
    }

    Recording recording;
};

TEST_F(IncompleteCapture, LacksTheResponseAtWhichAReadResumes) {
    begin().from_client(read_from(2, 4)).from_server(read_response(2, mtu, first));
    recording.from_server(read_response(4, 4, last)).from_client(read_from(3, 4));
    recording.from_server(read_response(4, 4, last)).from_client(send(5)).from_server(ack(5));
    expect_clean_match();
}

TEST_F(IncompleteCapture, HasOnlyTheResponseToTheRestOfARead) {
    begin().from_client(read_from(2, 4)).wait(70ms).from_client(read_from(4, 4)).from_server(read_response(4, 4));
    expect_clean_match();
}

TEST_F(IncompleteCapture, LacksAReadAndItsResponseBeforeTheRest) {
    begin().from_server(read_response(2, mtu, first)).from_server(read_response(3, mtu, middle));
    recording.from_server(read_response(5, 4, last)).from_client(read_from(5, 5)).from_server(read_response(5, 4));
    recording.from_client(send(6)).from_server(ack(6));
    expect_clean_match();
}

TEST_F(IncompleteCapture, LacksAReadAndTheRequestForItsRest) {
    begin().from_server(read_response(2, mtu, first)).from_server(read_response(3, mtu, middle));
    recording.from_server(read_response(4, 4)).from_client(send(5)).from_server(ack(5));
    expect_clean_match();
}

TEST_F(IncompleteCapture, LacksAReadAndItsFirstResponse) {
    begin().from_server(read_response(3, 4, last)).from_client(read_from(3, 3)).from_server(read_response(3, 4));
    recording.from_client(send(4)).from_server(ack(4));
    expect_clean_match();
}

TEST_F(IncompleteCapture, LacksTheLastRequestButNotItsResponse) {
    recording.connect_with(10).from_client(send(0)).from_server(atomic_ack(1, 5));
    EXPECT_EQ(replayed_as(server), "matched");
}

TEST_F(IncompleteCapture, LacksTheRepOfAConnectionWithoutData) {
    recording.from_client(management(req(Qpn{0x100}))).from_client(management(from_active_side(CmKind::rtu)));
    recording.from_client(send(0), other).from_server(ack(0), other);
    expect_clean_match();
}

TEST_F(IncompleteCapture, LacksAResponseThatALaterStretchWaitsFor) {
    connect_for_two_reads();
    // Two READs are in flight at a time, and the capture misses every other response.
    recording.from_client(read(0, 4));
    for (std::int64_t psn = 1; psn < 40; psn += 2)
        recording.from_client(read(psn, 4)).from_client(read(psn + 1, 4)).from_server(read_response(psn, 4));
    recording.from_server(read_response(40, 4));
    EXPECT_EQ(replayed_as(server, {.window_size = 2000}), "matched");
}

TEST_F(IncompleteCapture, HasMoreRetriesThanTheTargetHasNaksFor) {
    connect_for_two_reads().from_client(read(0, 4)).from_client(send(1));
    for (int retry = 0; retry < 9; ++retry) recording.from_server(ack(1)).from_client(read(0, 4)).from_client(send(1));
    recording.from_server(read_response(0, 4)).from_server(ack(1));
    EXPECT_EQ(replayed_as(server), "matched");
}

TEST_F(IncompleteCapture, ShowsThePathMtuOnlyByTheLastResponseToARead) {
    recording.from_client(read(0, 600)).from_server(read_response(1, 88, last));
    recording.from_client(send(2)).from_server(ack(2));
    expect_clean_match();
}

TEST_F(IncompleteCapture, HasTheRestOfAReadAsItsFirstRequest) {
    recording.from_server(read_response(0, mtu, first)).from_server(read_response(1, mtu, middle));
    recording.from_server(read_response(2, 4, last)).from_client(read_from(1, 2));
    recording.from_server(read_response(1, mtu, first)).from_server(read_response(2, 4, last));
    recording.from_client(send(3)).from_server(ack(3));
    expect_clean_match();
}

TEST_F(IncompleteCapture, StartsWithANakInsideAMessage) {
    recording.from_client(send(0, 4, last)).from_client(send(1)).from_server(ack(0, Syndrome::sequence_error));
    recording.from_client(send(0, 4, last)).from_client(send(1)).from_server(ack(1));
    expect_clean_match();
}

TEST_F(IncompleteCapture, EndsWithAnRnrNakForAKeptRequest) {
    begin().from_client(send(2)).from_client(send(3)).from_server(ack(2, Syndrome::sequence_error));
    recording.from_client(send(2)).from_server(ack(2)).from_server(ack(3, rnr_nak(1)));
    EXPECT_EQ(replayed_as(client, {.sends_in_order = true}), "matched");
}

TEST_F(IncompleteCapture, LacksTheHandshakeOfAQpWhoseTimerOthersWaitFor) {
    recording.connect_with(12).from_client(send(0));
    for (int copy = 0; copy < 4; ++copy) recording.wait(17ms).from_client(send(0), other).from_server(ack(0), other);
    recording.from_server(ack(0));
    EXPECT_EQ(replayed_as(server), "matched");
}

TEST_F(IncompleteCapture, NamesTheRequestWhoseResponseItLacks) {
    recording.connect_with(10).from_client(send(0)).from_client(send(2)).from_server(ack(2)).from_client(send(3));
    EXPECT_THAT(replayed_as(server), testing::StartsWith("matched; 7: retry exceeded; 7: may complete with retry"));
    recording.from_server(ack(3));
    expect_clean_match();
}

TEST_F(IncompleteCapture, NamesAResponseThatMayBelongToAnotherQp) {
    // Two QPs start at the same PSN, and the capture misses the first request of the second.
    constexpr Pair first_qps{Qpn{0x300}, Qpn{0x33}, Psn{0}, Psn{0}};
    constexpr Pair second_qps{Qpn{0x400}, Qpn{0x44}, Psn{0}, Psn{0}};
    begin().from_client(send(3)).from_server(ack(3));
    recording.from_client(read(0, 100), first_qps).from_server(read_response(0, 200), second_qps);
    EXPECT_THAT(replayed_as(client), testing::StartsWith("diverged; 7: expected to diverge: this response does not"));
}

TEST_F(IncompleteCapture, NamesARestOfAReadThatNobodyAskedFor) {
    begin().from_client(read_from(2, 3)).from_server(read_response(2, mtu, first)).from_server(read_response(3, 4));
    EXPECT_THAT(replayed_as(client), testing::StartsWith("diverged; 6: expected to diverge: the peer starts the"));
}

TEST_F(IncompleteCapture, IsNotBlamedIfItLacksNothing) {
    begin().from_client(read(0, 100), other).from_server(read_response(0, 200), other);
    EXPECT_EQ(replayed_as(client), "diverged");
}

}  // namespace
}  // namespace rdmascope::test
