// At each limit of the analyser nothing is lost, and one step beyond it a finding says what is.

#include <fmt/format.h>

#include <fstream>

#include "engine/analysis/events/limits.hpp"
#include "engine/endpoint/mad/rmpp.hpp"
#include "tests/unit/support/mads.hpp"
#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

/// Such as "12: This goes beyond ...".
std::vector<std::string> limits_reached(const Recording& recording, const AnalysisLimits& limits = {}) {
    std::vector<std::string> lines;
    for (const Finding& finding : recording.analyse({.limits = limits}).findings) {
        if (finding.rule == &rules::limit_reached)
            lines.push_back(std::to_string(finding.frame) + ": " + message_of(finding));
    }
    return lines;
}

Pair numbered_pair(std::uint32_t number) {
    return {Qpn{0x1000 + number}, Qpn{0x2000 + number}, Psn{0x100000 + number * 0x10000}};
}

TEST(Limits, BeyondTheConnectionsPacketsAreCheckedOnTheirOwn) {
    const AnalysisLimits limits{.connections = 3};
    Recording recording;
    for (std::uint32_t number = 0; number < 3; ++number) recording.exchange(1, numbered_pair(number));
    EXPECT_THAT(limits_reached(recording, limits), IsEmpty());

    // The answer to the request that breaks the limit comes too late to be followed, and must not be missed.
    recording.exchange(1, numbered_pair(3))
        .wait(10s)
        .from_client(send(0).with({.may_fragment = true}), numbered_pair(4));
    const Analysis analysis = recording.analyse({.limits = limits});
    EXPECT_THAT(analysis.list(), ElementsAre("warning limit-reached@7", testing::EndsWith("ip-fragment@9")));
    EXPECT_THAT(message_of(analysis.findings.at(0)), says("limit of 3 connections", "only checked one by one"));
    EXPECT_EQ(analysis.connections.size(), 4);
}

TEST(Limits, MadTransactions) {
    Recording recording;
    for (std::uint64_t tid = 0; tid < 2; ++tid) recording.from_client(get_request(tid)).from_server(get_response(tid));
    EXPECT_THAT(limits_reached(recording, {.mad_transactions = 2}), IsEmpty());
    EXPECT_THAT(limits_reached(recording.from_client(get_request(2)), {.mad_transactions = 2}),
                ElementsAre(says("5: ", "limit of 2 MAD transactions")));
}

TEST(Limits, TheManualListsEachAsTheTableHasIt) {
    std::stringstream manual;
    manual << std::ifstream{PROJECT_FOLDER "docs/limits.md"}.rdbuf();
    for (const Limit* limit : limits::all) {
        const std::string row = fmt::format("| {} {} | {} |\n", limit->max, limit->what, limit->beyond);
        EXPECT_NE(manual.str().find(row), std::string::npos) << row;
    }
}

TEST(Limits, GapsAmongAcknowledgedPsns) {
    const auto with_late_packet = [](std::uint32_t gaps) {
        Recording recording;
        for (std::uint32_t gap = 0; gap <= gaps; ++gap)
            recording.from_client(send(2L * gap, 0)).from_server(ack(2L * gap));
        return recording.from_client(send(1, 0));
    };
    EXPECT_THAT(limits_reached(with_late_packet(1024)), IsEmpty());
    EXPECT_THAT(limits_reached(with_late_packet(1025)), ElementsAre(says("limit of 1024 gaps")));
}

TEST(Limits, LossesThatAreNotYetRecovered) {
    Recording recording;
    for (std::uint32_t psn = 0; psn < 300; ++psn) recording.from_client(send(psn, 0));
    for (std::uint32_t psn = 0; psn < 256; ++psn) recording.from_server(ack(psn, Syndrome::sequence_error));
    EXPECT_THAT(limits_reached(recording), IsEmpty());
    EXPECT_THAT(limits_reached(recording.from_server(ack(256, Syndrome::sequence_error))),
                ElementsAre(says("limit of 256 losses")));
}

TEST(Limits, ReadsInFlight) {
    Recording recording;
    for (std::uint32_t psn = 0; psn < 1024; ++psn) recording.from_client(read(psn));
    EXPECT_THAT(limits_reached(recording), IsEmpty());
    EXPECT_THAT(limits_reached(recording.from_client(read(1024))), ElementsAre(says("limit of 1024 READs")));
}

TEST(Limits, PendingRequestsOfAllQps) {
    const AnalysisLimits limits{.requests_in_flight = 20};
    Recording recording;
    recording.exchange(30, numbered_pair(2));
    for (std::uint32_t psn = 0; psn < 20; ++psn) recording.from_client(send(psn / 2), numbered_pair(psn % 2));
    // A short queue may still grow.
    recording.from_client(send(30), numbered_pair(2)).from_server(ack(30, 31U), numbered_pair(2));
    EXPECT_THAT(limits_reached(recording, limits), IsEmpty());

    recording.from_client(send(10), numbered_pair(0));
    EXPECT_THAT(limits_reached(recording, limits), ElementsAre(says("83: ", "limit of 20 packets of all QPs")));
    EXPECT_EQ(recording.analyse({.limits = limits}).connections.at(1).ends[0].awaiting_ack, 10);
}

TEST(Limits, RmppSegmentsBehindAMissingOne) {
    Recording recording;
    recording.from_client(get_request()).from_server(segment(1));
    for (std::uint32_t gap = 1; gap <= 4096; ++gap) recording.from_server(segment(2 * gap + 1));
    EXPECT_THAT(limits_reached(recording), IsEmpty());
    EXPECT_THAT(limits_reached(recording.from_server(segment(9000))), ElementsAre(says("limit of 4096 gaps")));
}

TEST(Limits, AnRmppTransferIntoTheEndpoint) {
    RmppReceiver receiver;
    Mad mad{};
    std::ranges::copy(segment(1).payload, mad.begin());
    std::optional<Mad> answer;
    for (std::uint32_t number = 1; number < 100'000 && !receiver.has_failed(); ++number) {
        Editor<Rmpp>{mad}.set(Rmpp::segment, number).set(Rmpp::first, number == 1);
        answer = receiver.on_segment(mad);
    }
    EXPECT_EQ(peek(answer.value(), Rmpp::type), RmppType::stop);
    EXPECT_EQ(peek(answer.value(), Rmpp::status), raw(RmppStatus::out_of_resources));
    EXPECT_THAT(receiver.whole().size(),
                testing::AllOf(testing::Ge(max_rmpp_size), testing::Le(max_rmpp_size + mad_size)));
}

TEST(Limits, Ipv6ExtensionHeaders) {
    const auto with_options = [](std::size_t size) {
        Recording recording{Framing::roce_v2_ipv6};
        ByteVector& frame = recording.from_client(send(0)).last_frame();
        ByteVector options(size);
        options[0] = raw(IpProtocol::udp);
        options[1] = static_cast<Byte>(size / 8 - 1);
        Editor<Ipv6>{frame, Ethernet::size}.set(Ipv6::next_header, IpProtocol::destination_options);
        frame.insert(frame.begin() + Ethernet::size + Ipv6::size, options.begin(), options.end());
        return recording;
    };
    EXPECT_THAT(with_options(128).findings(), Contains("error ip-options@1"));
    EXPECT_THAT(limits_reached(with_options(136)), ElementsAre(says("limit of 128 bytes of IPv6 extension headers")));
}

TEST(Limits, PortsThatPause) {
    Recording recording;
    const auto pause_from = [&](std::size_t port) -> Recording& {
        store_be(MutableBytes{recording.frame(pfc(0, 1)).last_frame()}.subspan(10, 2), port);
        return recording;
    };
    for (std::size_t port = 0; port < limits::pausers.max; ++port) pause_from(port);
    EXPECT_THAT(limits_reached(pause_from(0)), IsEmpty());
    EXPECT_THAT(limits_reached(pause_from(5000)), ElementsAre(says("limit of 1024 ports and priorities")));
}

TEST(Limits, Stalls) {
    const AnalysisOptions options;
    Analysis analysis;
    ConnectionTable table{options, analysis};
    FindingQueue findings{options, table, analysis};
    QpPairing pairing{table};
    std::vector<Stall> stalls(limits::stalls.max - 1);
    const FlowReporter::Outlets outlets{findings, analysis, pairing, stalls};
    FlowReporter report{table.add_flow({}, {}, Service::rc), outlets};

    report.stalled({1, 1s}, 2s);
    report.stalled({2, 3s}, 4s);
    findings.release_all();
    EXPECT_THAT(analysis.list(), ElementsAre("note limit-reached@2"));
}

TEST(Summaries, AreThoseOfTheConnectionsThatAreKept) {
    Recording recording;
    for (std::uint32_t number = 0; number < 100; ++number) recording.exchange(1 + number % 2, numbered_pair(number));
    Sink nobody;
    Analyser analyser{{}, nobody};
    recording.feed(analyser);

    Summaries summaries = analyser.summaries();
    summaries.keep_if([](const ConnectionSummary& it) { return it.figures.messages == 2; });
    ASSERT_EQ(summaries.size(), 50);
    for (std::uint32_t number = 1; const ConnectionSummary& summary : summaries) {
        EXPECT_EQ(summary.ends[0].qpn, numbered_pair(number).client_qp);
        number += 2;
    }
}

}  // namespace
}  // namespace rdmascope::test
