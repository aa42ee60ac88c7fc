// Traces written by hand, so that a replay can be made to go wrong. The end-to-end tests replay real ones.

#include <random>

#include "replay/planner/planner.hpp"
#include "tests/unit/support/playing.hpp"
#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

using enum Position;
using namespace replay;

Plan plan_of(const Recording& recording, std::optional<Address> as = {}) {
    TraceRecorder recorder{as, {}};
    Analyser analyser{{}, recorder};
    recording.feed(analyser);
    Remarks remarks;
    return plan_replay(std::move(recorder).take(analyser), {}, remarks);
}

/// The outcome, and each divergence.
std::string story(const Plan& plan) {
    const Result result = play_plan(plan);
    std::string text{to_string(result.outcome)};
    for (const Divergence& it : result.divergences)
        text += "; " + std::to_string(it.frame) + ": " + it.expected + " / " + it.got;
    return text;
}

void expect_match_from_both_sides(const Recording& recording) {
    EXPECT_EQ(story(plan_of(recording, Address{client})), "matched");
    EXPECT_EQ(story(plan_of(recording, Address{server})), "matched");
}

template <typename Kind>
std::ptrdiff_t count_commands(const Plan& plan) {
    return std::ranges::count_if(
        plan.steps, [](const Step& step) { return std::get_if<Kind>(std::get_if<Command>(&step.action)) != nullptr; });
}

template <typename Kind>
void remove_commands(Plan& plan) {
    std::erase_if(plan.steps,
                  [](const Step& step) { return std::get_if<Kind>(std::get_if<Command>(&step.action)) != nullptr; });
}

TEST(Replay, PlaysEveryOperationFromEitherSide) {
    Recording recording;
    recording
        .from_client(packet(Service::rc, Operation::write, only, 0, 9, header_bit<Immdt>)
                         .at(0x1000, MemoryKey{0x77}, 9)
                         .with(&Headers::immediate, 5))
        .from_server(ack(0));
    recording.from_client(read(1))
        .from_server(read_response(1))
        .from_client(fetch_add(2))
        .from_server(atomic_ack(2, 1234));
    recording.from_client(packet(Service::rc, Operation::atomic_write, only, 3, 8).at(0x1008, MemoryKey{0x77}, 8))
        .from_server(read_response(3, 0));
    recording.from_client(packet(Service::rc, Operation::flush, only, 4, 0).at(0x1008, MemoryKey{0x77}, 8))
        .from_server(read_response(4, 0));
    recording.from_server(send(0, mtu, first)).from_server(send(1, 3, last)).from_client(ack(1));
    expect_match_from_both_sides(recording);
}

TEST(Replay, TranslatesToWhateverTheEndpointChooses) {
    const Plan plan = plan_of(Recording{}.from_client(write(0)).from_server(ack(0)));
    std::set<std::tuple<Qpn, std::uint32_t, MemoryKey>> choices;
    for (std::uint32_t seed = 0; seed < 8; ++seed) {
        const auto tap = [&](Time, Bytes frame) {
            const Packet live = decode(LinkType::ethernet, frame).value();
            if (const auto key = live.get(Reth::key)) choices.emplace(live.dest_qp, live.psn.value(), *key);
        };
        EXPECT_EQ(play_plan(plan, seed, tap).outcome, Outcome::matched);
    }
    EXPECT_EQ(choices.size(), 8);
}

TEST(Replay, ReframesInfinibandAndRoceV1) {
    for (const Framing framing : all_framings)
        EXPECT_EQ(story(plan_of(Recording{framing}.from_client(send(0)).from_server(ack(0)))), "matched");
}

TEST(Replay, KeepsAFaultOfAHeaderThatTheLiveLinkLacks) {
    const Result result =
        play_plan(plan_of(Recording{Framing::ib_local}.from_client(send(0).with({.link_version = 1}))));
    EXPECT_EQ(result.outcome, Outcome::matched);
    EXPECT_EQ(result.refusals.size(), 1);
}

TEST(Replay, RepairsDamageThatTheCapturePathDid) {
    EXPECT_EQ(story(plan_of(Recording{}.from_client(send(0).with({.icrc = 0x1234567})).from_server(ack(0)))),
              "matched");
}

TEST(Replay, DivergesOnAnAnswerWhereTheTraceHasSilence) {
    EXPECT_EQ(story(plan_of(Recording{}.from_client(send(0)))), "diverged; 1: silence / ACK, PSN +0");
}

TEST(Replay, AllowsAnAnswerOnlyIfTheCaptureEndsBeforeItWasDue) {
    Recording recording;
    recording.from_client(send(0)).from_server(ack(0)).from_client(send(1));
    EXPECT_EQ(story(plan_of(recording)), "matched");
    EXPECT_EQ(story(plan_of(recording.wait(1s).from_client(datagram(8).with(&Headers::dest_qp, Qpn{0x55})))),
              "diverged; 3: silence / ACK, PSN +1");
}

TEST(Replay, DivergesOnANakInPlaceOfAnAck) {
    const Recording lenient_peer = Recording{}
                                       .from_client(write(0).with(&Headers::length, 65))
                                       .from_server(ack(0))
                                       .from_client(send(1))
                                       .from_server(ack(1));
    EXPECT_EQ(story(plan_of(lenient_peer)), "diverged; 2: ACK, PSN +0 / NAK (invalid request), PSN +0");
}

TEST(Replay, DivergesOnOtherData) {
    Plan plan = plan_of(Recording{}
                            .from_client(read(0))
                            .from_server(read_response(0))
                            .from_client(fetch_add(1))
                            .from_server(atomic_ack(1, 7)));
    remove_commands<WriteMemory>(plan);
    const Result result = play_plan(plan);
    ASSERT_EQ(result.divergences.size(), 2);
    EXPECT_THAT(result.divergences[0].expected, HasSubstr("0x01 at byte 0 of the payload"));
    EXPECT_THAT(result.divergences[1].got, HasSubstr("original value 0x0"));
}

TEST(Replay, DivergesWhenTheRecordedPeerExecutedADuplicateAtomic) {
    const Recording recording = Recording{}
                                    .from_client(fetch_add(0))
                                    .from_server(atomic_ack(0, 0))
                                    .wait(1s)
                                    .from_client(fetch_add(0))
                                    .from_server(atomic_ack(0, 1));
    EXPECT_THAT(story(plan_of(recording)), testing::StartsWith("diverged; 4: "));
}

TEST(Replay, StallsOnOneChannelAndFinishesTheOthers) {
    const Pair other{Qpn{0x101}, Qpn{0x12}, Psn{0x123456}};
    Recording recording;
    recording.from_client(send(0).with({.may_fragment = true}))
        .from_server(ack(0))
        .from_client(send(1))
        .from_server(ack(1));
    const Plan plan = plan_of(recording.from_client(send(0), other).from_server(ack(0), other));
    EXPECT_EQ(story(plan), "stalled; 2: ACK, PSN +0 / nothing");
    EXPECT_EQ(play_plan(plan).completions.size(), 1);
}

TEST(Replay, AllowsOtherAckCoalescing) {
    const Draft unasked = send(0).with(&Headers::ack_request, false);
    expect_match_from_both_sides(
        Recording{}.from_client(unasked).from_server(ack(0)).from_client(send(1)).from_client(send(2)).from_server(
            ack(2)));
}

TEST(Replay, PreloadsOnlyWhatItsOwnRequestsDoNotExplain) {
    Draft echo = read_response(1);
    echo.payload = write(0).payload;
    Recording recording;
    recording.from_client(write(0)).from_server(ack(0)).from_client(read(1)).from_server(echo);
    recording.from_client(fetch_add(2, 3))
        .from_server(atomic_ack(2, 10))
        .from_client(fetch_add(3))
        .from_server(atomic_ack(3, 13));
    const Plan plan = plan_of(recording);
    EXPECT_EQ(count_commands<WriteMemory>(plan), 1);
    EXPECT_EQ(story(plan), "matched");
}

TEST(Replay, RegistersAKeyAgainAfterItsInvalidationUnlessItWasDenied) {
    const auto invalidate = [](std::int64_t psn) {
        return packet(Service::rc, Operation::send, only, psn, 4, header_bit<Ieth>)
            .with(&Headers::invalidate, MemoryKey{0x77});
    };
    Recording recording;
    recording.from_client(write(0))
        .from_client(invalidate(1))
        .from_client(write(2))
        .from_client(invalidate(3))
        .from_server(ack(3));
    recording.from_client(write(4)).from_server(ack(4, Syndrome::remote_access_error));
    EXPECT_EQ(count_commands<RegisterRegion>(plan_of(recording)), 2);
    expect_match_from_both_sides(recording);
}

TEST(Replay, CopesWithACaptureThatStartsAndEndsInMidMessage) {
    Recording recording;
    recording.from_client(send(0, 8, last))
        .from_server(ack(0))
        .from_server(ack(1))
        .from_client(send(1))
        .from_client(send(2, mtu, first));
    expect_match_from_both_sides(recording);
}

TEST(Replay, WithholdsAnAckThatWasLostBehindTheTap) {
    const Recording recording =
        Recording{}.from_client(send(0)).from_server(ack(0)).wait(70ms).from_client(send(0)).from_server(ack(0));
    const Result result = play_plan(plan_of(recording, Address{server}));
    EXPECT_EQ(result.outcome, Outcome::matched);
    EXPECT_EQ(result.sent, 1);
    EXPECT_EQ(result.received, 2);
}

TEST(Replay, MakesUpWhatTheCaptureLost) {
    const Draft long_write = write(1, mtu, first).with(&Headers::length, 2 * mtu + 4);
    const auto between_two_sends = [](const std::vector<Draft>& kept) {
        Recording recording = Recording{}.from_client(send(0));
        for (const Draft& draft : kept)
            info(draft.headers.opcode).is_response() ? recording.from_server(draft) : recording.from_client(draft);
        return recording.from_client(send(4)).from_server(ack(4));
    };
    for (const std::vector<Draft>& kept : std::vector<std::vector<Draft>>{{},
                                                                          {long_write},
                                                                          {write(2, mtu, middle)},
                                                                          {write(3, 4, last)},
                                                                          {send(1, mtu, first)},
                                                                          {send(3, 4, last)},
                                                                          {read(1, 2 * mtu + 4)},
                                                                          {read_response(2, mtu, middle)},
                                                                          {read_response(3, 4, last)},
                                                                          {fetch_add(2)},
                                                                          {atomic_ack(2, 9)}}) {
        SCOPED_TRACE(kept.empty() ? "nothing" : to_string(kept[0].headers.opcode));
        expect_match_from_both_sides(between_two_sends(kept));
    }
}

TEST(Replay, RefusesToMakeUpMoreThanFitsInMemory) {
    const Recording recording =
        Recording{}.from_client(send(0, mtu, first)).from_client(send(900'000, 4, last)).from_server(ack(900'000));
    EXPECT_THAT([&] { plan_of(recording); },
                testing::ThrowsMessage<InputError>(HasSubstr("frame 2: the capture missed too many")));
}

TEST(Replay, PlaysAnApplicationsRejectAndDivergesOnAWrongReason) {
    const auto rejected_with = [](RejectReason reason) {
        Mad rej = build_cm(CmKind::rej, TransactionId{7}, {}, client_id);
        edit_cm<CmRej>(rej).set(CmRej::reason, reason).set(CmRej::private_data, pattern(4));
        return Recording{}.from_client(management(req(Qpn{0x100}))).from_server(management(rej));
    };
    expect_match_from_both_sides(rejected_with(RejectReason::consumer));
    EXPECT_THAT(story(plan_of(rejected_with(RejectReason::invalid_gid))),
                testing::MatchesRegex("diverged; 2: CM REJ, reason 12.* / CM REP"));
}

Draft any_packet(std::mt19937& random) {
    const auto psn = static_cast<std::int64_t>(random() % 6);
    const std::array drafts{send(psn),
                            send(psn, mtu, first),
                            send(psn, 4, last),
                            write(psn),
                            write(psn, mtu, middle),
                            read(psn, 2000),
                            fetch_add(psn),
                            ack(psn),
                            ack(psn, rnr_nak(1)),
                            ack(psn, Syndrome::sequence_error),
                            ack(psn, Syndrome::invalid_request),
                            read_response(psn, mtu, first),
                            atomic_ack(psn, 3),
                            datagram(8),
                            management(req(Qpn{0x100})),
                            management(build_cm(static_cast<CmKind>(0x11 + random() % 6), TransactionId{7},
                                                CommunicationId{2}, client_id))};
    return drafts.at(random() % drafts.size());
}

TEST(Replay, EndsInAnOutcomeOrARefusalForAnyJumbleOfPackets) {
    std::mt19937 random{4791};
    int played = 0;
    for (int round = 0; round < 1000; ++round) {
        Recording recording;
        for (auto packets = 1 + random() % 8; packets > 0; --packets)
            random() % 2 == 0 ? recording.from_client(any_packet(random)) : recording.from_server(any_packet(random));
        try {
            play_plan(plan_of(recording));
            ++played;
        } catch (const InputError& refusal) {
            EXPECT_THAT(refusal.what(),
                        testing::ContainsRegex("cannot replay frame|can be replayed|cannot do its part"));
        }
    }
    EXPECT_GT(played, 500);
}

}  // namespace
}  // namespace rdmascope::test
