// A long trace is planned a window at a time. Where the windows end must not change how the replay goes, so short
// traces are replayed here with windows of a few packets.

#include <fmt/format.h>

#include "replay/planner/planner.hpp"
#include "replay/planner/trace/trace_recorder.hpp"
#include "tests/unit/support/playing.hpp"
#include "tests/unit/support/project_files.hpp"
#include "tests/unit/support/simulation.hpp"

namespace rdmascope::test {
namespace {

/// A window always takes one packet, however small it is.
constexpr std::array<std::size_t, 2> small_windows{1, 9000};

/// Whether it matched, and then the completions of each status.
std::string course_of(const replay::Trace& trace, std::size_t window_size) {
    try {
        replay::Remarks remarks;
        const replay::Plan plan = plan_replay(trace, {.window_size = window_size}, remarks);
        const replay::Result result = play_plan(plan);
        if (result.outcome != replay::Outcome::matched) return "not matched";
        std::string text = "matched";
        std::map<CompletionStatus, std::size_t> completions;
        result.completions.for_each([&](const replay::ChannelCompletion& it) { ++completions[it.completion.status]; });
        for (const auto& [status, count] : completions) text += fmt::format(", {} {}", count, to_string(status));
        return text;
    } catch (const InputError&) {
        return "refused";
    }
}

/// As for a large file, whose payloads are read again.
replay::Trace rereading_trace_of(const replay::Sample& sample, const replay::Trace& like) {
    const auto open = [&sample] {
        return [&sample, frame = Frame{}]() mutable -> const Frame* {
            if (frame.number == sample.size()) return nullptr;
            frame = sample[frame.number].view(frame.number + 1);
            return &frame;
        };
    };
    replay::TraceRecorder recorder{{.clients = {like.ours}, .peer = like.peer}, replay::RereadableCapture{"", open}};
    Analyser analyser{{}, recorder};
    for (const auto next = std::function{open()}; const Frame* frame = next();) analyser.add(*frame);
    analyser.finish();
    return std::move(recorder).take(analyser);
}

void expect_same_course_in_any_window(const replay::Sample& sample) {
    const replay::Trace usual = trace_of(sample, {}, {}, {});
    for (const replay::Trace& trace : {usual, trace_of(sample, {}, usual.peer, usual.ours)}) {
        const std::string whole = course_of(trace, SIZE_MAX);
        const replay::Trace reread = rereading_trace_of(sample, trace);
        for (const std::size_t size : small_windows)
            EXPECT_EQ(course_of(reread, size), whole) << "as " << to_string(trace.ours) << ", window " << size;
    }
}

TEST(Windows, DoNotChangeTheReplayOfRecordingsFromLinux) {
    constexpr std::size_t max_frames = 400;
    for (const auto& capture : files_of_the_project("captures", ".pcap")) {
        SCOPED_TRACE(capture);
        const replay::Sample sample = sample_in(capture);
        if (sample.size() <= max_frames) expect_same_course_in_any_window(sample);
    }
}

TEST(Windows, DoNotChangeTheReplayOfASimulation) {
    constexpr Faults loses{.drop = 0.02};
    constexpr Faults does_all{.drop = 0.02, .delay = 0.03, .duplicate = 0.02};
    const std::array<std::pair<Faults, Faults>, 4> links_and_taps{
        {{{}, {}}, {loses, {}}, {does_all, {}}, {{}, {.drop = 0.1}}}};
    for (std::uint32_t seed = 0; seed < 24; ++seed) {
        SCOPED_TRACE(seed);
        const auto& [link, tap] = links_and_taps.at(seed % links_and_taps.size());
        const History history = simulate({.segments = {link, link, link}, .posts_receives_late = seed % 3 == 0}, seed);
        replay::Sample sample;
        for (const Tapped& frame : record(history.taps[0], tap, 20us, seed))
            sample.push_back({sample.size() + 1, frame.time, LinkType::ethernet, frame.bytes});
        expect_same_course_in_any_window(sample);
    }
}

}  // namespace
}  // namespace rdmascope::test
