// Hands what the layers conclude about a flow to the finding queue.
#pragma once

#include "engine/analysis/flow/finding_queue.hpp"
#include "engine/analysis/flow/qp_pairing.hpp"

namespace rdmascope {

struct Stall {
    FlowId flow{};
    Moment from;
    Time until{};
};

class FlowReporter final : public Reporter {
public:
    struct Outlets {
        FindingQueue& findings;
        Sink& sink;
        QpPairing& pairing;
        std::vector<Stall>& stalls;
    };

    FlowReporter(Flow& flow, const Outlets& outlets) : Reporter{outlets.sink, flow.id}, flow_{flow}, to_{outlets} {}

    /// It lasts as long as this reporter.
    FlowContext context() {
        const Flow* peer = flow_.peer;
        return {*this, mtu_of_reads(), peer != nullptr ? &peer->requester.lazy_recovery() : nullptr};
    }

    /// If the two flows have different MTUs, they may be wrongly paired, and then the requester's own is right.
    std::optional<PathMtu> mtu_of_reads() const {
        const auto own = flow_.payload_sizes.mtu();
        const auto responders = flow_.responder_mtu();
        return own && own != responders && !to_.pairing.is_sure_of(flow_) ? own : responders;
    }

    void raise(const Finding& finding) override {
        to_.findings.raise(with_hosts(finding), finding.rule->once_per_capture ? Owner{} : Owner{.flow = flow_.id});
    }

    void raise_if_paired_for_sure(const Finding& finding) override {
        const auto is_sure = [&pairing = to_.pairing, &flow = flow_] { return pairing.is_sure_of(flow); };
        if (is_sure()) to_.findings.raise(with_hosts(finding), {.flow = flow_.id}, is_sure);
    }

    void note(rules::Quirk quirk, const Moment& at) override {
        const auto bit = static_cast<std::uint16_t>(1U << raw(quirk));
        if ((flow_.noted_quirks & bit) == 0) raise(rules::make_note(quirk, at));
        flow_.noted_quirks |= bit;
    }

    void settle(FrameNumber frame, Reaction reaction) override { to_.findings.settle(frame, reaction); }

    void explain(FrameNumber frame, Cause cause, bool is_final) override {
        to_.findings.explain(frame, cause, is_final);
    }

    void stalled(const Moment& from, Time until) override {
        std::vector<Stall>& stalls = to_.stalls;
        if (!stalls.empty() && stalls.back().flow == flow_.id && from.time <= stalls.back().until) {
            stalls.back().until = std::max(stalls.back().until, until);
        } else if (stalls.size() < limits::stalls.max) {
            stalls.push_back({flow_.id, from, until});
        } else {
            raise(make_finding(limits::stalls, from));
        }
    }

private:
    Finding with_hosts(Finding finding) const {
        finding.hosts = {.requester = flow_.key.source, .responder = flow_.key.destination};
        return finding;
    }

    Flow& flow_;
    const Outlets& to_;
};

}  // namespace rdmascope
