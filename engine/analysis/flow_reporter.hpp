// Hands what a flow's stream concludes to the finding queue and the sink.
#pragma once

#include "engine/analysis/finding_queue.hpp"
#include "engine/analysis/matchmaker.hpp"
#include "engine/analysis/rules/limit_rules.hpp"

namespace rdmascope {

struct Stall {
    FlowId flow{};
    Moment from;
    Time until{};
};

/// Beyond this, further stalls are not compared with each other.
inline constexpr std::size_t max_stalls = 1 << 16;

class FlowReporter final : public Reporter {
public:
    struct Outlets {
        FindingQueue& findings;
        Sink& sink;
        Matchmaker& matchmaker;
        std::vector<Stall>& stalls;
    };

    FlowReporter(Flow& flow, const Outlets& outlets) : flow_{flow}, to_{outlets} {}

    /// It lasts as long as this reporter.
    Stream::Context context() {
        const Flow* peer = flow_.peer;
        return {*this, flow_.responder_mtu(), peer != nullptr,
                peer != nullptr ? &peer->requests.recovery().waits() : nullptr};
    }

    void raise(const Finding& finding) override { to_.findings.raise(finding, {.flow = flow_.id}); }

    void raise_if_paired_for_sure(const Finding& finding) override {
        const auto is_sure = [&matchmaker = to_.matchmaker, &flow = flow_] { return matchmaker.is_sure_of(flow); };
        if (is_sure()) to_.findings.raise(finding, {.flow = flow_.id}, is_sure);
    }

    void note(rules::Quirk quirk, const Moment& at) override {
        const auto bit = static_cast<std::uint16_t>(1U << raw(quirk));
        if ((flow_.noted_quirks & bit) == 0) raise(rules::make_note(quirk, at));
        flow_.noted_quirks |= bit;
    }

    void settle(FrameNumber frame, Evidence evidence) override { to_.findings.settle(frame, evidence); }

    void explain(FrameNumber frame, Cause cause, bool is_final) override {
        to_.findings.explain(frame, cause, is_final);
    }

    void answered(FrameNumber request, FrameNumber answer) override { to_.sink.answered(request, answer); }

    void completed(FrameNumber request, FrameNumber answer, Duration latency) override {
        to_.sink.completed(request, answer, latency);
    }

    void stalled(const Moment& from, Time until) override {
        std::vector<Stall>& stalls = to_.stalls;
        if (!stalls.empty() && stalls.back().flow == flow_.id && from.time <= stalls.back().until) {
            stalls.back().until = std::max(stalls.back().until, until);
        } else if (stalls.size() < max_stalls) {
            stalls.push_back({flow_.id, from, until});
        } else {
            to_.findings.raise(rules::make_note(rules::Limit::stalls, max_stalls, from), {});
        }
    }

private:
    Flow& flow_;
    const Outlets& to_;
};

}  // namespace rdmascope
