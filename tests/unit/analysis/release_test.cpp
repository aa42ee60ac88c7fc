// To release a connection gives its memory back, and changes no conclusion.

#include <fmt/format.h>

#include <random>
#include <set>

#include "engine/analysis/fabric/fabric_causes.hpp"
#include "tests/unit/support/mads.hpp"
#include "tests/unit/support/simulation.hpp"

namespace rdmascope::test {
namespace {

constexpr KeptConnections keep_none{0, 0};

/// It also holds the connections that were released, by their first frames.
struct ReleasingAnalysis : Analysis {
    std::size_t released = 0;
    std::size_t flow_ids = 0;
    std::vector<Transaction> transactions;

    ReleasingAnalysis(std::span<const Frame> frames, std::optional<KeptConnections> kept,
                      const AnalysisOptions& options = {}) {
        Analyser analyser{options, *this};
        const auto take = [&](const Summaries& summaries, const std::vector<Transaction>& more) {
            for (const ConnectionSummary& summary : summaries) connections.push_back(summary);
            transactions.insert(transactions.end(), more.begin(), more.end());
        };
        if (kept) analyser.release_to([&](const Release& it) { take(it.connections, it.transactions); }, *kept);
        analyser.add(frames);
        analyser.finish();
        released = connections.size();
        flow_ids = analyser.table().flow_count();
        take(analyser.summaries(), analyser.transactions());
        std::ranges::stable_sort(connections, {}, &ConnectionSummary::first_frame);
        causes = analyser.root_causes();
        remarks = analyser.remarks();
    }

    std::vector<Verdict> verdicts() const {
        std::vector<Verdict> all;
        std::ranges::transform(connections, std::back_inserter(all), &ConnectionSummary::verdict);
        return all;
    }

    /// Without the ids of connections, which depend on when a flow stops waiting for its peer.
    std::multiset<std::string> conclusions() const {
        const std::vector<std::string> found = list();
        std::multiset<std::string> all{found.begin(), found.end()};
        std::set<ConnectionId> explained;
        for (std::size_t rank = 0; const RootCause& it : causes) {
            all.insert(fmt::format("{}. {} {} on {}, for {} connections and {} ns", ++rank, to_string(it.certainty),
                                   it.kind->id, show_culprit(it), connection_count_of(it), it.time_lost.count()));
            explained.insert(it.connections.begin(), it.connections.end());
        }
        for (const ConnectionSummary& it : connections) {
            all.insert(fmt::format("{} at {}: {} packets, {} retransmitted, {} bytes, {} CNPs, root cause {}",
                                   to_string(it.verdict), it.first_frame, it.figures.packets,
                                   it.figures.retransmissions, it.figures.bytes, it.figures.cnps,
                                   explained.contains(it.id)));
        }
        for (const Transaction& it : transactions)
            all.insert(fmt::format("MAD at {}: {}", it.first_frame, it.complete));
        return all;
    }
};

Pair short_lived(std::uint32_t number) {
    return {Qpn{0x1000 + number}, Qpn{0x80000 + number}, Psn{0x100000 + number * 0x1001}, Psn{0x500000},
            linux_source_port(Qpn{0x1000 + number}, Qpn{0x80000 + number})};
}

/// New connections are what makes the analyser look for some to release.
Recording& add_others(Recording& recording, std::uint32_t first, std::uint32_t count = 8) {
    for (std::uint32_t number = first; number < first + count; ++number) {
        recording.from_client(write(0), short_lived(number)).from_server(ack(0, 1), short_lived(number)).wait(110ms);
    }
    return recording;
}

void expect_only_healthy_ones(const ReleasingAnalysis& analysis, std::size_t count) {
    EXPECT_GT(analysis.released, 0);
    EXPECT_THAT(analysis.list(), IsEmpty());
    EXPECT_EQ(analysis.verdicts(), std::vector(count, Verdict::healthy));
}

/// The recording's root causes, which must be the same with and without releasing.
std::vector<std::string> causes_either_way(const Recording& recording) {
    const ReleasingAnalysis eager{recording.frames(), keep_none};
    EXPECT_GT(eager.released, 0);
    EXPECT_THAT(eager.conclusions(),
                testing::ContainerEq(ReleasingAnalysis{recording.frames(), std::nullopt}.conclusions()));
    return eager.cause_ids();
}

/// Minutes later, connections without payload make the analyser release all earlier ones.
Recording& release_all(Recording& recording, std::uint32_t first) {
    recording.with({}).wait(5min);
    for (std::uint32_t number = first; number < first + 12; ++number)
        recording.from_client(send(0, 0), short_lived(number)).from_server(ack(0, 1), short_lived(number)).wait(110ms);
    return recording;
}

// As the IP header has them.
constexpr std::uint8_t lossless_class = 26 << 2 | 2;
constexpr std::uint8_t lossy_class = 2;
constexpr std::uint8_t class_without_ecn = 26 << 2;

/// A QP sends 80 WRITEs. If it is lossy, every tenth is dropped after the capture point.
Recording& add_qp_in_class(Recording& recording, std::uint32_t number, std::uint8_t traffic_class, bool is_lossy) {
    const Pair pair = short_lived(number);
    recording.with([=](Envelope& envelope, bool) { envelope.traffic_class = traffic_class; });
    for (std::uint32_t psn = 0; psn < 80; psn += 2) {
        recording.from_client(write(psn), pair).from_client(write(psn + 1), pair);
        if (is_lossy && psn % 5 == 1)
            recording.from_server(ack(psn, Syndrome::sequence_error), pair)
                .from_client(write(psn), pair)
                .from_client(write(psn + 1), pair);
        recording.from_server(ack(psn + 1, psn + 2), pair);
    }
    return release_all(recording, 100 + 20 * number);
}

Recording& add_disconnect(Recording& recording, const Pair& pair = {}) {
    Mad dreq = from_active_side(CmKind::dreq);
    edit_cm<CmDreq>(dreq).set(CmDreq::remote_qpn, pair.server_qp);
    return recording.from_client(management(dreq)).from_server(management(reply(CmKind::drep)));
}

/// One way for a connection to fare. All MADs share one flow, so only one episode has any.
void add_episode(Recording& recording, std::uint32_t number, std::mt19937& random) {
    const Pair pair = short_lived(number);
    const bool uses_cm = random() % 2 == 0;
    if (uses_cm) recording.connect({}, pair, 14);
    recording.from_client(write(0), pair).from_server(ack(0, 1), pair);
    switch (number == 3 ? 7 + random() % 2 : random() % 7) {
        case 0:
            for (int send = 0; send < 8; ++send) recording.from_client(write(1), pair).wait(70ms);
            break;
        case 1: recording.from_client(write(1), pair).from_server(ack(1, Syndrome::remote_access_error), pair); break;
        case 2:
            recording.from_client(write(1), pair).wait(70ms).from_client(write(1), pair).from_server(ack(1, 2), pair);
            break;
        case 3:
            recording.from_client(read(1, 3 * mtu), pair).from_server(read_response(1, mtu, Position::first), pair);
            break;
        case 8: recording.from_client(get_request(number)).wait(1s).from_client(get_request(number)); break;
        case 7: recording.from_client(get_request(number)).from_server(get_response(number)); break;
        case 5: recording.from_client(write(1).with({.icrc = 0x5A5A1234}), pair); break;
        case 4: recording.from_client(write(1), pair).wait(20s).from_server(ack(1, 2), pair); break;
        default: break;
    }
    if (uses_cm) add_disconnect(recording, pair);
}

const Scenario lossy_and_marking{.segments = {{{.drop = 0.02}, {.drop = 0.01, .delay = 0.01}, {.drop = 0.02}}},
                                 .marking = 0.02};

TEST(Release, ChangesNoConclusionAboutSimulatedConnections) {
    // These have no payload, so they are no evidence about the fabric.
    Recording later;
    for (std::uint32_t number = 0; number < 20; ++number)
        later.from_client(send(0, 0), short_lived(number)).from_server(ack(0, 1), short_lived(number));
    for (std::uint32_t seed = 0; seed < 60; ++seed) {
        const History history = simulate(lossy_and_marking, seed);
        std::vector<Frame> frames;
        for (const Tapped& it : history.taps.at(seed % 2))
            frames.push_back({frames.size() + 1, it.time, LinkType::ethernet, it.bytes});
        const Time end = frames.back().time;
        for (const Frame& it : later.frames()) frames.push_back({frames.size() + 1, end + 1h, it.link, it.bytes});
        const ReleasingAnalysis eager{frames, keep_none};
        ASSERT_GT(eager.released, 0) << "seed " << seed;
        ASSERT_THAT(eager.conclusions(), testing::ContainerEq(ReleasingAnalysis{frames, std::nullopt}.conclusions()))
            << "seed " << seed;
    }
}

TEST(Release, ChangesNoConclusionAboutRunsThatAreFarApart) {
    std::size_t released = 0;
    for (std::uint32_t seed = 0; seed < 12; ++seed) {
        std::mt19937 random{seed};
        std::vector<History> runs;
        std::vector<Frame> frames;
        for (std::uint32_t run = 0; run < 6; ++run) {
            const auto& tap = runs.emplace_back(simulate(lossy_and_marking, 6 * seed + run)).taps.at(random() % 2);
            // Some runs break off, and leave their connections waiting.
            for (const Tapped& it : std::span{tap}.first(random() % 2 == 0 ? tap.size() : random() % tap.size()))
                frames.push_back({frames.size() + 1, it.time + run * 10min, LinkType::ethernet, it.bytes});
        }
        const ReleasingAnalysis eager{frames, keep_none};
        const ReleasingAnalysis never{frames, std::nullopt};
        ASSERT_THAT(eager.conclusions(), testing::ContainerEq(never.conclusions())) << "seed " << seed;
        released += eager.released;
    }
    EXPECT_GT(released, 50);
}

TEST(Release, ChangesNoConclusionAboutConnectionsThatFail) {
    std::size_t released = 0;
    for (std::uint32_t seed = 0; seed < 100; ++seed) {
        std::mt19937 random{seed};
        Recording recording;
        for (std::uint32_t number = 0; number < 12; ++number) {
            add_episode(recording, number, random);
            recording.wait(std::array<Duration, 3>{1ms, 200ms, 5min}.at(random() % 3));
        }
        const std::vector<Frame> frames = recording.frames();
        const ReleasingAnalysis eager{frames, keep_none};
        const ReleasingAnalysis never{frames, std::nullopt};
        ASSERT_THAT(eager.conclusions(), testing::ContainerEq(never.conclusions())) << "seed " << seed;
        released += eager.released;
    }
    EXPECT_GT(released, 500);
}

TEST(Release, ALossyQpIsComparedWithCleanOnesThatComeBeforeOrAfterIt) {
    for (const auto& [traffic_class, cause] :
         {std::pair{lossy_class, "traffic-class likely"}, std::pair{class_without_ecn, "ecn-off likely"},
          std::pair{lossless_class, "packet-loss likely"}}) {
        for (const std::uint32_t lossy : {0U, 1U, 2U}) {
            Recording recording;
            for (std::uint32_t number = 0; number < 3; ++number)
                add_qp_in_class(recording, number, number == lossy ? traffic_class : lossless_class, number == lossy);
            EXPECT_THAT(causes_either_way(recording), ElementsAre(cause)) << "QP " << lossy;
        }
    }
}

TEST(Release, LossesThatWereSettledBeforeTheirExplanationCameAreOnlyPossible) {
    const auto settled_at_once = [](std::uint8_t first, std::uint8_t second, std::uint32_t lossy) {
        Recording recording;
        add_qp_in_class(add_qp_in_class(recording, 0, first, lossy == 0), 1, second, lossy == 1);
        return ReleasingAnalysis{recording.frames(), KeptConnections{0, 0, 0}};
    };
    const ReleasingAnalysis too_early = settled_at_once(lossy_class, lossless_class, 0);
    ASSERT_THAT(too_early.cause_ids(), ElementsAre("packet-loss possible"));
    EXPECT_THAT(too_early.causes[0].message, testing::HasSubstr("traffic-class or ecn-off may be the true one"));
    EXPECT_THAT(too_early.list(), testing::Contains(testing::StartsWith("note limit-reached")));

    EXPECT_THAT(settled_at_once(lossless_class, lossy_class, 1).cause_ids(), ElementsAre("traffic-class likely"));
    EXPECT_THAT(settled_at_once(lossy_class, lossy_class, 0).cause_ids(), ElementsAre("packet-loss likely"));
}

TEST(Release, LossesAreOnlyPossibleOnceFlowsOfAnotherClassHaveNoRoom) {
    fabric::ReleasedFlows released;
    const HostTracker hosts;
    const HostNames names;
    const auto certainty = [&] {
        return fabric::LossDoubts{{{}, released, hosts, {}, names}}
            .weigh({.kind = &root_causes::packet_loss})
            .certainty;
    };
    Flow flow;
    flow.connection = ConnectionId{};
    for (std::uint32_t pair = 0; pair <= limits::released_pairs.max; ++pair) {
        flow.traffic.sender = HostId{pair};
        released.add(flow);
    }
    EXPECT_EQ(released.sums().size(), limits::released_pairs.max);
    EXPECT_EQ(certainty(), Certainty::likely);
    flow.traffic.dscp = 26;
    released.add(flow);
    EXPECT_EQ(certainty(), Certainty::possible);
}

TEST(Release, ASumOfFlowsListsASelectedConnectionHoweverLateItComes) {
    fabric::ReleasedFlows released;
    Flow flow;
    for (std::uint32_t id = 0; id < 100; ++id) {
        flow.connection = ConnectionId{id};
        released.add(flow, id == 70);
    }
    const fabric::Transfer& transfer = released.sums().begin()->second.transfer;
    EXPECT_THAT(transfer.connections, testing::Contains(ConnectionId{70}));
    EXPECT_EQ(transfer.connections.size(), limits::listed_for_a_pair.max);
    EXPECT_EQ(connection_count_of(transfer), 100);
}

TEST(Release, AnIncastKeepsTheLossesOfItsSendersWheneverTheyAreSettled) {
    Recording recording;
    const auto from = [&](std::uint8_t sender) -> Recording& {
        return recording.with([=](Envelope& envelope, bool to_server) {
            (to_server ? envelope.source : envelope.destination).bytes.back() = static_cast<std::uint8_t>(10 + sender);
        });
    };
    for (std::uint32_t psn = 0; psn < 8; psn += 2) {
        for (std::uint8_t sender = 0; sender < 3; ++sender) {
            const Pair pair = short_lived(sender);
            from(sender).from_client(write(psn), pair).from_client(write(psn + 1), pair);
            recording.from_server(ack(psn, Syndrome::sequence_error), pair);
            recording.from_client(write(psn), pair)
                .from_client(write(psn + 1), pair)
                .from_server(ack(psn + 1, psn + 2), pair);
        }
    }
    // One sender still waits for an ACK when the others are released.
    from(0).from_client(write(8), short_lived(0)).wait(1s);
    add_others(recording.with({}), 50);
    release_all(from(0).from_server(ack(8, 9), short_lived(0)), 100);
    EXPECT_THAT(causes_either_way(recording), ElementsAre("incast possible"));

    const ReleasingAnalysis settled_at_once{recording.frames(), KeptConnections{0, 0, 0}};
    ASSERT_THAT(settled_at_once.cause_ids(), ElementsAre("incast possible"));
    EXPECT_EQ(connection_count_of(settled_at_once.causes[0]), 3);
}

TEST(Release, TheLimitIsOnTheConnectionsInMemory) {
    Recording recording;
    const ReleasingAnalysis analysis{
        add_others(recording, 0, 300).frames(), KeptConnections{4, 8}, {.limits = {.connections = 20}}};
    EXPECT_THAT(analysis.list(), IsEmpty());
    EXPECT_EQ(analysis.verdicts(), std::vector(300, Verdict::healthy));
    EXPECT_LE(analysis.flow_ids, 2 * 12);
}

TEST(Release, AnIdleConnectionThatContinuesIsListedAgainWithANote) {
    Recording recording;
    recording.connect_with(14).from_client(write(0)).from_server(ack(0, 1)).wait(3min);
    add_others(recording, 0).from_client(write(1)).from_server(ack(1, 2));
    const ReleasingAnalysis analysis{recording.frames(), keep_none};
    EXPECT_THAT(analysis.list(), ElementsAre("note limit-reached@22"));
    EXPECT_EQ(analysis.verdicts(), std::vector(10, Verdict::healthy));
}

TEST(Release, AnIdleUdSenderThatContinuesGetsTheNoteToo) {
    Recording recording;
    release_all(recording.from_client(datagram(64)), 0).from_client(datagram(32));
    const ReleasingAnalysis analysis{recording.frames(), KeptConnections{1, 1}};
    ASSERT_THAT(analysis.list(), ElementsAre("note limit-reached@26"));
    EXPECT_THAT(message_of(analysis.findings[0]), testing::HasSubstr("while they are idle, which is 1."));
}

TEST(Release, AConnectionThatCmHasSetUpStaysThroughAShortSilence) {
    Recording recording;
    recording.connect_with(14).from_client(write(0)).from_server(ack(0, 1)).wait(1min);
    add_others(recording, 0).from_client(write(1)).from_server(ack(1, 2));
    expect_only_healthy_ones({recording.frames(), keep_none}, 9);
}

TEST(Release, AFailureAfterTheReleaseIsStillFound) {
    Recording recording;
    add_others(recording.from_client(write(0)).from_server(ack(0, 1)), 0);
    for (int send = 0; send < 8; ++send) recording.from_client(write(1)).wait(70ms);
    EXPECT_EQ(ReleasingAnalysis(recording.frames(), keep_none).verdicts().back(), Verdict::unanswered);
}

TEST(Release, AConnectionThatWaitsStaysForItsAnswer) {
    // The ACK timeout is more than four minutes.
    Recording recording;
    recording.connect_with(26).from_client(write(0)).wait(4min);
    add_others(recording, 0).from_server(ack(0, 1));
    expect_only_healthy_ones({recording.frames(), keep_none}, 9);
}

TEST(Release, LatePacketsOfAClosedConnectionRaiseNoAlarm) {
    Recording recording;
    add_disconnect(recording.connect_with(14).from_client(write(0)).from_server(ack(0, 1)));
    add_disconnect(add_others(recording, 0)).from_server(ack(0, 1));
    const ReleasingAnalysis analysis{recording.frames(), keep_none};
    EXPECT_THAT(analysis.list(), testing::Each(testing::StartsWith("note")));
    EXPECT_THAT(analysis.causes, IsEmpty());
    EXPECT_EQ(analysis.verdicts().front(), Verdict::healthy);
    EXPECT_EQ(analysis.verdicts().back(), Verdict::one_sided);
}

TEST(Release, OfAnOldConnectionLeavesTheNextUserOfItsQpnAlone) {
    Recording recording;
    add_disconnect(recording.connect_with(14).from_client(write(0)).from_server(ack(0, 1)));
    recording.connect_with(14).from_client(write(0));
    add_others(recording, 0).from_server(ack(0, 1));
    expect_only_healthy_ones({add_disconnect(recording).frames(), keep_none}, 10);
}

TEST(Release, ARootCauseCountsMoreConnectionsThanItLists) {
    Recording recording;
    for (std::uint32_t number = 0; number < 1500; ++number) {
        const Pair pair = short_lived(number);
        recording.from_client(write(0), pair).wait(70ms).from_client(write(0), pair).from_server(ack(0, 1), pair);
    }
    const ReleasingAnalysis analysis{recording.frames(), KeptConnections{200, 200, 100}};
    ASSERT_EQ(analysis.causes.size(), 1);
    EXPECT_EQ(connection_count_of(analysis.causes[0]), 1500);
    EXPECT_LT(analysis.causes[0].connections.size(), 1300);
}

TEST(FlowIndex, FindsWhatIsLeftAfterRemovals) {
    std::vector<Flow> flows(500);
    FlowIndex index;
    std::vector<bool> is_there(flows.size());
    std::mt19937 random{1};
    for (Flow& flow : flows) flow.key.dest_qp = Qpn{static_cast<std::uint32_t>(random() >> 8)};
    for (int step = 0; step < 3000; ++step) {
        const std::size_t at = random() % flows.size();
        ASSERT_EQ(index.find(flows[at].key), is_there[at] ? &flows[at] : nullptr);
        if (is_there[at]) {
            index.remove(flows[at].key);
        } else {
            index.put(flows[at]);
        }
        is_there[at].flip();
    }
}

}  // namespace
}  // namespace rdmascope::test
