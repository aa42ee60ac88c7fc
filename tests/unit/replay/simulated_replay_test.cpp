// Whatever the simulation produces replays as matched from both sides, or the report names a true reason.

#include <fmt/format.h>

#include <ranges>

#include "replay/plan/step_reader.hpp"
#include "replay/planner/planner.hpp"
#include "replay/planner/trace/trace_recorder.hpp"
#include "tests/unit/support/playing.hpp"
#include "tests/unit/support/simulation.hpp"

namespace rdmascope::test {
namespace {

struct SimulatedOutcome {
    bool has_matched = false;
    FrameNumber divergence = 0;                           ///< the first
    std::map<FrameNumber, CompletionStatus> failed_work;  ///< by their first frames
    std::vector<replay::Remark> remarks;
    std::string refusal;
    std::string story;  ///< the first divergence and the plan, or the refusal
};

std::string story_of(const replay::Plan& plan, const replay::Remarks& remarks, const replay::Result& result) {
    std::string story{to_string(result.outcome)};
    for (const replay::Divergence& it : result.divergences | std::views::take(1))
        story += fmt::format(" at frame {}: expected {}, got {}", it.frame, it.expected, it.got);
    result.completions.for_each([&](const replay::ChannelCompletion& it) {
        if (it.completion.status != CompletionStatus::success)
            story += fmt::format("\nframe {} completes with {}", it.completion.id, to_string(it.completion.status));
    });
    for_each_step(plan, [&](const replay::Step& step) {
        story += fmt::format("\n{:4} {} {}", step.frame, raw(step.channel), describe(step));
    });
    for (const replay::Remark& it : remarks.all()) story += fmt::format("\nframe {}: {}", it.frame, it.text);
    return story;
}

SimulatedOutcome replay_simulated(std::span<const Tapped> frames, const Address& as,
                                  const replay::PlanOptions& options) {
    replay::TraceRecorder recorder{as, {}};
    Analyser analyser{{}, recorder};
    feed(frames, analyser);
    try {
        replay::Remarks remarks;
        const replay::Plan plan = plan_replay(std::move(recorder).take(analyser), options, remarks);
        const replay::Result result = play_plan(plan);

        SimulatedOutcome outcome{.has_matched = result.outcome == replay::Outcome::matched, .remarks = remarks.all()};
        if (!result.divergences.empty()) outcome.divergence = result.divergences.front().frame;
        result.completions.for_each([&](const replay::ChannelCompletion& it) {
            if (it.completion.status != CompletionStatus::success)
                outcome.failed_work.emplace(it.completion.id, it.completion.status);
        });
        if (!outcome.has_matched || !outcome.failed_work.empty()) outcome.story = story_of(plan, remarks, result);
        return outcome;
    } catch (const InputError& refusal) {
        return {.refusal = refusal.what(), .story = refusal.what()};
    }
}

/// Holds the reasons in a report against what the simulation knows.
class SimulatedTruth {
public:
    SimulatedTruth(const History& history, std::span<const Tapped> frames, std::size_t our_side)
        : history_{history}, frames_{frames}, our_side_{our_side} {
        std::set<std::size_t> captured;
        for (const Tapped& frame : frames) captured.insert(frame.transmission);
        for (const Tapped& frame : history.taps[0]) {
            if (!captured.contains(frame.transmission))
                incomplete_.insert(history.transmissions[frame.transmission].connection);
        }
    }

    bool admits(const SimulatedOutcome& outcome) const {
        if (!outcome.refusal.empty()) return admits_refusal(outcome.refusal);
        if (!std::ranges::all_of(outcome.remarks, [&](const replay::Remark& it) { return has_grounds(it, outcome); }))
            return false;
        if (!outcome.has_matched) return explains(outcome, outcome.divergence, "expected to diverge");
        return std::ranges::all_of(outcome.failed_work, [&](const auto& work) {
            const auto [frame, status] = work;
            const bool follows_timeouts =
                status == CompletionStatus::retry_exceeded || status == CompletionStatus::flushed;
            return has_failed(connection_of(frame)) || explains(outcome, frame, "expected to diverge") ||
                   (follows_timeouts && explains(outcome, frame, "may complete with retry"));
        });
    }

private:
    std::size_t connection_of(FrameNumber frame) const {
        return history_.transmissions[frames_[frame - 1].transmission].connection;
    }

    bool has_failed(std::size_t connection) const {
        return connection < history_.connections.size() && history_.connections[connection].failure.has_value();
    }

    bool lacks_packets(std::size_t connection) const {
        return incomplete_.contains(connection) || has_failed(connection);
    }

    bool admits_refusal(std::string_view why) const {
        const bool blames_capture = why.find("the capture missed") != std::string_view::npos ||
                                    why.find("began before the capture") != std::string_view::npos;
        return blames_capture && std::ranges::any_of(std::views::iota(std::size_t{0}, history_.connections.size()),
                                                     [&](std::size_t it) { return lacks_packets(it); });
    }

    static bool doubts_pairing(const replay::Remark& remark) {
        return remark.text.find("another QP") != std::string_view::npos;
    }

    bool has_grounds(const replay::Remark& remark, const SimulatedOutcome& outcome) const {
        if (doubts_pairing(remark)) return !incomplete_.empty() && history_.connections.size() > 1;
        const bool is_excuse =
            remark.text.starts_with("expected to diverge") || remark.text.starts_with("may complete");
        return !is_excuse || lacks_packets(connection_of(remark.frame)) ||
               std::ranges::any_of(outcome.remarks, doubts_pairing);
    }

    /// A remark names only the first frame that it applies to, and a wrong pairing concerns several connections.
    bool explains(const SimulatedOutcome& outcome, FrameNumber frame, std::string_view kind) const {
        const std::size_t connection = connection_of(frame);
        return std::ranges::any_of(outcome.remarks, [&](const replay::Remark& it) {
            if (it.text.starts_with("the trace has no packet from the peer")) return is_peer_unheard();
            return it.text.starts_with(kind) && (connection_of(it.frame) == connection || doubts_pairing(it) ||
                                                 (it.count > 1 && lacks_packets(connection)));
        });
    }

    bool is_peer_unheard() const {
        return std::ranges::all_of(
            frames_, [&](const Tapped& it) { return history_.transmissions[it.transmission].sender == our_side_; });
    }

    const History& history_;
    std::span<const Tapped> frames_;
    std::size_t our_side_;
    std::set<std::size_t> incomplete_;  ///< the connections of which the tap has dropped a packet
};

struct SimulatedConditions {
    std::string name;
    Scenario scenario;
    Faults tap;

    friend std::ostream& operator<<(std::ostream& out, const SimulatedConditions& it) { return out << it.name; }
};

std::vector<SimulatedConditions> all_simulated_conditions() {
    const auto link = [](Faults faults) { return std::array{faults, faults, faults}; };
    std::vector<SimulatedConditions> all{{"ShortTimer", {.segment_delay = 1ms, .ack_timeout = 10}},
                                         {"TapThatReorders", {}, {.delay = 0.2, .duplicate = 0.1}},
                                         {"TapThatDrops", {}, {.drop = 0.1}}};
    for (const auto& [name, ordering] : {std::pair{"GoBackN", Ordering::go_back_n},
                                         {"AnyOrder", Ordering::any_order},
                                         {"SelectiveRepeat", Ordering::selective_repeat}}) {
        const Scenario faulty_link{
            .segments = link({.drop = 0.02, .delay = 0.03, .duplicate = 0.02}), .marking = 0.05, .ordering = ordering};
        all.push_back({fmt::format("{}Loss", name), {.segments = link({.drop = 0.02}), .ordering = ordering}});
        all.push_back({fmt::format("{}Spraying", name),
                       {.segments = link({.delay = 0.8}), .longest_hold = 50us, .ordering = ordering}});
        all.push_back({fmt::format("{}AllLinkFaults", name), faulty_link});
        all.push_back({fmt::format("{}AllFaults", name), faulty_link, {.drop = 0.1, .delay = 0.2, .duplicate = 0.1}});
    }
    return all;
}

class SimulatedReplay : public testing::TestWithParam<SimulatedConditions> {};

TEST_P(SimulatedReplay, MatchesFromBothSides) {
    // With a faulty tap, these lack parts of a resumed READ, or have QPs whose responses are mixed up.
    constexpr std::array<std::uint32_t, 4> rare{32, 50, 78, 1005};
    for (const std::uint32_t seed : seeds_to_run(20, rare)) {
        Scenario scenario = GetParam().scenario;
        scenario.posts_receives_late = seed % 4 == 0;
        replay::PlanOptions options{.sends_in_order = seed % 3 == 1};
        if (seed % 5 == 2) options.window_size = 4000;

        const History history = simulate(scenario, seed);
        const std::vector<Tapped> frames = record(history.taps[0], GetParam().tap, 20us, seed);
        const Envelope hosts = envelope_for(history.uses_ipv4 ? Framing::roce_v2_ipv4 : Framing::roce_v2_ipv6);
        for (const Gid& as : {hosts.source, hosts.destination}) {
            const SimulatedOutcome outcome = replay_simulated(frames, Address{as}, options);
            const SimulatedTruth truth{history, frames, as == hosts.source ? 0U : 1U};
            EXPECT_TRUE(truth.admits(outcome))
                << "seed " << seed << " as " << (as == hosts.source ? "->" : "<-") << ": " << outcome.story << '\n'
                << listing(frames, history);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, SimulatedReplay, testing::ValuesIn(all_simulated_conditions()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace rdmascope::test
