#include "engine/analysis/verdict/congestion.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"

namespace rdmascope {

/// Pauses of the two directions or of several ports overlap, so the longest stands for all. Time that a retry has lost
/// already is not lost again.
void add_pauses(ConnectionSummary& summary, const Connection& connection, std::span<const Pauser> pausers) {
    const Pauser* longest = nullptr;
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const Traffic& traffic = summary.ends.at(sender).traffic;
        for (const PauseEffect& effect : traffic.pauses) {
            const Pauser& pauser = pausers[effect.pauser];
            if (effect.waited <= summary.paused || !pauser.held_up(traffic, effect) ||
                !pauser.applies_to(traffic, summary.ends.at(1 - sender).address))
                continue;
            summary.paused = effect.waited;
            longest = &pauser;
        }
    }
    if (longest == nullptr) return;
    Duration lost = summary.paused;
    for (const Flow* flow : connection.flows) {
        if (flow != nullptr) lost -= flow->recovery().waits().shared_with(longest->intervals());
    }
    summary.figures.costs.add({Cause::pause, 1, std::max(lost, Duration{}), longest->first_frame});
}

bool is_congested(const ConnectionSummary& summary) {
    return summary.figures.cnps > 0 || !summary.figures.costs.empty();
}

Diagnosis diagnose_congested(const ConnectionSummary& summary) {
    Diagnosis diagnosis{.what = "No packet was retransmitted.",
                        .status = CompletionStatus::success,
                        .application = "Apart from the congestion, no error is visible on the wire."};
    if (const RetransmitCost* pause = summary.figures.costs.find(Cause::pause)) {
        diagnosis.frame = pause->first_frame;
        diagnosis.check = info(Cause::pause).check;
    }
    for (const ConnectionEnd& end : summary.ends) {
        if (end.traffic.cnps == 0) continue;
        diagnosis.frame = end.traffic.first_cnp;
        diagnosis.check = "Check whether many hosts send to one port (incast), and check the switches' ECN thresholds.";
    }
    return diagnosis;
}

void add_congestion(Diagnosis& diagnosis, const ConnectionSummary& summary) {
    std::string& text = diagnosis.what;
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const Traffic& traffic = summary.ends.at(sender).traffic;
        if (traffic.cnps == 0) continue;
        // Without the other direction, a flow holds the CNPs that slow it.
        const std::size_t index = traffic.holds_own_cnps ? sender : 1 - sender;
        const ConnectionEnd& slowed = summary.ends.at(index);
        diagnosis.counters.push_back({slowed.address, "rp_cnp_handled"});
        diagnosis.counters.push_back({summary.ends.at(1 - index).address, "np_cnp_sent"});
        text += fmt::format(" {} told {} to slow down, starting at frame {}.", counted(traffic.cnps, "CNP"),
                            to_string(slowed.address), traffic.first_cnp);
    }
    if (const std::uint64_t marks = summary.figures.congestion_marks; marks > 0) {
        text += fmt::format(" The network marked {} as congested{}.", counted(marks, "packet"),
                            summary.figures.cnps == 0 ? ", and the capture holds no CNP" : "");
    }
    if (const RetransmitCost* pause = summary.figures.costs.find(Cause::pause))
        text += fmt::format(" Starting at frame {}, pause frames stopped the connection's priority for {}.",
                            pause->first_frame, cost_of(summary.paused, summary));
}

}  // namespace rdmascope
