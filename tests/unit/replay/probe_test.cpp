// The bundled probes under the sanitizers, and scripts that are written from traces.

#include <gmock/gmock.h>

#include <fstream>

#include "replay/probe/dut/builtin_dut.hpp"
#include "replay/probe/from_plan.hpp"
#include "replay/probe/runner.hpp"
#include "replay/probe/script/got.hpp"
#include "tests/unit/support/playing.hpp"
#include "tests/unit/support/project_files.hpp"

namespace rdmascope::test {
namespace {

probes::Result run_on_builtin(const probes::Probe& probe, std::uint32_t seed) {
    probes::BuiltinDut dut{probe, probes::example_hosts(probe.over.back()), seed};
    return run_probe(probe, dut, {.serial = seed});
}

replay::Plan plan_for(const replay::Trace& trace) {
    replay::Remarks remarks;
    return plan_replay(trace, {}, remarks);
}

bool is_matched(const replay::Plan& plan) {
    return play_plan(plan).outcome == replay::Outcome::matched;
}

/// The command runs them over their first IP version, with one seed.
TEST(Probes, PassOverTheirLastIpVersionWithAnySeed) {
    std::uint32_t seed = 0;
    for (const auto& file : files_of_the_project("probes", ".probe")) {
        std::ifstream in{file};
        for (const probes::Probe& probe : probes::parse_probes(std::string{std::istreambuf_iterator{in}, {}}, file)) {
            const probes::Result result = run_on_builtin(probe, seed += 7919);
            EXPECT_EQ(result.outcome, probes::Outcome::pass)
                << probe.name << ": " << result.expected << ", got " << result.got;
        }
    }
    EXPECT_GT(seed / 7919, 120U);
}

/// The built-in endpoint sends none of these, so the deviations file of test_version1.py cannot hold them.
TEST(Got, NamesUnusualPacketsAsVersion1Does) {
    const auto got = [](const Headers& headers) {
        return probes::got::packet(replay::Body{build_transport(headers)}, 0, true);
    };
    EXPECT_EQ(got({.opcode = Opcode{0x11}, .syndrome = Syndrome{0x64}}), "NAK (invalid RD request), PSN +0");
    EXPECT_EQ(got({.opcode = Opcode{0x11}, .syndrome = Syndrome{0x40}}), "reserved syndrome 0x40, PSN +0");
    EXPECT_THAT(got({.opcode = Opcode{0x1F}}), testing::StartsWith("reserved RC opcode 0x1f"));
    EXPECT_THAT(got({.opcode = Opcode{0xC6}}), testing::StartsWith("vendor opcode 0xc6 (OCP MRC)"));
    EXPECT_EQ(got({.opcode = Opcode{0x81}}), "CNP");
    EXPECT_EQ(probes::got::packet(replay::Body{ByteVector(5)}, {}, false),
              "5 bytes of a BTH, to QP 0x0, which is not ours, with a wrong checksum or length");
}

TEST(ScriptFromPlan, PassesJustWhenTheReplayMatches) {
    int scripts = 0;
    for (const auto& capture : files_of_the_project("captures", ".pcap")) {
        // A plan makes the endpoint refuse alternate paths as Linux does, which no verb can ask of a device.
        if (capture.stem() == "cm-req-known-alternate-gid") continue;
        const replay::Sample sample = sample_in(capture);
        const replay::Trace forward = trace_of(sample, {}, {}, {});
        for (const Address& ours : {forward.ours, forward.peer}) {
            if (ours == forward.peer && capture.parent_path().filename() != "rxe") continue;
            const replay::Plan plan = plan_for(trace_of(sample, {}, ours, {}));
            const probes::Probe probe =
                probes::parse_probes(probes::script_for(plan, "p", "Rule.", ""), "script").front();
            const probes::Result result = run_on_builtin(probe, 1);
            EXPECT_EQ(result.outcome == probes::Outcome::pass, is_matched(plan))
                << capture.stem() << " as " << to_string(ours) << ": " << result.expected.substr(0, 80) << ", got "
                << result.got;
            ++scripts;
        }
    }
    EXPECT_GT(scripts, 100);
}

/// Otherwise a cut could bring about the very symptom that is being looked for.
TEST(Cutter, LeavesAHealthyTraceHealthy) {
    struct Complaints final : Sink {
        void found(const Finding& finding) override {
            if (finding.severity != Severity::note) rules += std::string{finding.rule->id} + ' ';
        }
        std::string rules;
    };
    for (const std::string name : {"rping-ipv4", "read-no-cm", "write-cm", "atomic-fetch-add", "uc-pingpong"}) {
        const replay::Sample whole = sample_in(PROJECT_FOLDER "captures/rxe/" + name + ".pcap");
        const replay::Trace trace = trace_of(whole, {}, {}, {});
        const replay::Cutter cutter{whole, trace};
        for (const replay::CutLevel level :
             {replay::CutLevel::exchanges, replay::CutLevel::messages, replay::CutLevel::middles}) {
            const std::vector<replay::CutGroup> cuts =
                cutter.groups(level, level == replay::CutLevel::exchanges ? replay::PeerKind::application
                                                                          : replay::PeerKind::builtin);
            for (std::size_t step = 2; step < 5; ++step) {
                std::vector<const replay::CutGroup*> chosen;
                for (std::size_t at = step % 2; at < cuts.size(); at += step) {
                    if (cuts[at].front().end > cuts[at].front().first) chosen.push_back(&cuts[at]);
                }
                const replay::Sample rest = cutter.without(chosen);
                if (rest.empty()) continue;  // the whole trace was one exchange
                Complaints complaints;
                Analyser analyser{{}, complaints};
                for (FrameNumber number = 0; const replay::SampleFrame& frame : rest)
                    analyser.add(frame.view(++number));
                analyser.finish();
                EXPECT_EQ(complaints.rules, "") << name << ", every " << step;
                EXPECT_EQ(rest.size() < trace.packets.all, !chosen.empty());
                EXPECT_TRUE(is_matched(plan_for(trace_of(rest, {}, trace.ours, {})))) << name << ", every " << step;
            }
        }
    }
}

}  // namespace
}  // namespace rdmascope::test
