#include "engine/analysis/summary.hpp"

#include <fmt/core.h>

#include <cmath>

#include "engine/analysis/counted.hpp"
#include "engine/analysis/flow_tracker.hpp"

namespace rdmascope {
namespace {

void add_troubles(ConnectionSummary& summary, const Flow& flow) {
    Troubles& total = summary.troubles;
    total.resent_packets += flow.troubles.resent_packets;
    total.sequence_naks += flow.troubles.sequence_naks;
    total.rnr_naks += flow.troubles.rnr_naks;
    total.congestion_notices += flow.troubles.congestion_notices;
    if (total.fatal_nak_frame == 0) {
        total.fatal_nak_frame = flow.troubles.fatal_nak_frame;
        total.fatal_nak = flow.troubles.fatal_nak;
    }
    if (flow.requests.stuck_sends >= unanswered_sends) summary.unanswered_frame = flow.requests.stuck.frame;
    summary.loss_remains |= flow.requests.missed.has_value();
}

Verdict verdict_of(const ConnectionSummary& summary, int directions_with_data) {
    const Troubles& troubles = summary.troubles;
    const bool is_reliable = summary.service == Service::rc || summary.service == Service::xrc;
    if (summary.cm.rejection != 0) return Verdict::rejected;
    if (troubles.fatal_nak_frame != 0) return Verdict::refused;
    if (summary.unanswered_frame != 0) return Verdict::unanswered;
    if (troubles.rnr_naks > 0) return Verdict::receiver_not_ready;
    if (is_reliable &&
        (summary.continued_as || (directions_with_data == 1 && !(summary.ends[0].qpn && summary.ends[1].qpn))))
        return Verdict::one_sided;
    if (summary.loss_remains) return Verdict::incomplete;
    if (troubles.resent_packets + troubles.sequence_naks + summary.cm.resends > 0) return Verdict::recovered;
    return troubles.congestion_notices > 0 ? Verdict::congested : Verdict::healthy;
}

}  // namespace

ConnectionSummary summarise(const Connection& connection) {
    ConnectionSummary summary{.id = connection.id,
                              .service = connection.service,
                              .ends = {{{connection.addresses[0]}, {connection.addresses[1]}}},
                              .packets = connection.cm.packets,
                              .first_frame = connection.first_frame,
                              .cm = connection.cm,
                              .unanswered_frame = connection.cm.unanswered_request,
                              .continued_as = connection.continued_as};
    std::uint64_t psns_seen = 0;
    std::uint64_t psns_sent = 0;
    int directions_with_data = 0;
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const Flow* flow = connection.flows.at(sender);
        if (flow == nullptr) continue;
        summary.ends.at(1 - sender).qpn = flow->key.dest_qp;
        if (flow->key.source_qp) summary.ends.at(sender).qpn = flow->key.source_qp;
        summary.path_mtu = std::max(summary.path_mtu, flow->payload_sizes.mtu());
        summary.packets += flow->packets;
        psns_seen += flow->requests.sequence.psns_seen();
        psns_sent += flow->requests.sequence.psns_sent();
        if (flow->packets > 0) {
            ++directions_with_data;
            summary.first_frame = std::min(summary.first_frame, flow->first_frame);
        }
        add_troubles(summary, *flow);
    }
    if (psns_sent > 0) summary.coverage = static_cast<double>(psns_seen) / static_cast<double>(psns_sent);
    summary.verdict = verdict_of(summary, directions_with_data);
    return summary;
}

std::string describe(const ConnectionSummary& summary) {
    const Troubles& troubles = summary.troubles;
    const std::string resent = counted(troubles.resent_packets + summary.cm.resends, "packet") + " sent again";
    if (summary.continued_as)
        return fmt::format("Its peer was found later: see connection {}.", raw(*summary.continued_as));
    switch (summary.verdict) {
        case Verdict::rejected:
            return fmt::format("Rejected in frame {}{}.", summary.cm.rejection,
                               summary.cm.reason ? " with " + describe(*summary.cm.reason) : "");
        case Verdict::refused:
            return fmt::format("Ended by {} in frame {}.", to_string(troubles.fatal_nak), troubles.fatal_nak_frame);
        case Verdict::unanswered:
            return fmt::format("Frame {} was sent again and again, and never answered.", summary.unanswered_frame);
        case Verdict::receiver_not_ready:
            return fmt::format(
                "{}, {}; {}.", counted(troubles.rnr_naks, "RNR NAK"), resent,
                summary.loss_remains ? "the last was not made good when the capture ended" : "it survived them");
        case Verdict::one_sided: return "The capture holds one direction only.";
        case Verdict::incomplete: return "A loss was not made good when the capture ended.";
        case Verdict::recovered:
            return fmt::format("{}, {}; all made good.", counted(troubles.sequence_naks, "sequence NAK"), resent);
        case Verdict::congested: return fmt::format("Slowed by {}.", counted(troubles.congestion_notices, "CNP"));
        case Verdict::healthy: break;
    }
    if (summary.coverage < 1) {
        return fmt::format("No loss, refusal or retry in the {}% of its PSNs that the capture holds.",
                           std::floor(summary.coverage * 100));
    }
    return "No loss, refusal or retry.";
}

std::string_view to_string(Verdict verdict) {
    constexpr auto names =
        std::to_array<std::string_view>({"rejected", "refused", "unanswered", "receiver-not-ready", "one-sided",
                                         "incomplete", "recovered", "congested", "healthy"});
    return names.at(raw(verdict));
}

std::string to_string(const ConnectionEnd& end) {
    return end.qpn ? fmt::format("{} QP {:#x}", to_string(end.address), raw(*end.qpn)) : to_string(end.address);
}

}  // namespace rdmascope
