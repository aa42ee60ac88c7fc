// What a replay does with packets that the trace has out of order.

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

namespace {

/// The analysis calls it a reordering if a NAK asks for a packet that the capture then has for the first time. If the
/// connection recovers without any retransmission, the responder has kept the packets that followed the gap.
bool recovers_by_keeping(const ConnectionSummary& summary, const Trace& trace) {
    const auto& [one, other] = summary.ends;
    return summary.verdict == Verdict::recovered && !trace.has_capture_drops &&
           one.naks.sequence + other.naks.sequence > 0 && one.retransmissions + other.retransmissions == 0;
}

}  // namespace

void choose_ordering(QpTrace& qp, const Trace& trace, const PlanOptions& options) {
    if (!qp.is_first || qp.summary == nullptr || !qp.channel.is_reliable() || options.sends_in_order) return;
    const auto& ends = qp.summary->ends;
    if (std::ranges::count(ends, RecoveryStyle::selective_repeat, &ConnectionEnd::recovery_style) > 0 ||
        recovers_by_keeping(*qp.summary, trace)) {
        qp.channel.ordering = Ordering::selective_repeat;
    } else if (ends[0].reordering.packets + ends[1].reordering.packets > 0 && qp.peers_end(trace)->naks.sequence == 0) {
        qp.channel.ordering = Ordering::any_order;
    }
}

void note_early_packet(QpTrace& qp, const QpPacket& packet, Remarks& remarks) {
    if (qp.channel.first_early_frame == 0) qp.channel.first_early_frame = packet.frame;
    remarks.add(qp.channel.ordering == Ordering::any_order
                    ? "sent as recorded: packets that overtook others; the target needs out-of-order placement"
                    : "sent as recorded: packets that follow a gap; the target needs selective repeat",
                packet.frame);
}

void undo_harmless_reordering(QpTrace& qp, Remarks& remarks) {
    if (qp.channel.service == Service::ud || !qp.facts.is_harmlessly_reordered) return;
    for (const auto& [role, sender] :
         {std::pair{Role::request, ours}, {Role::response, peers}, {Role::request, peers}, {Role::response, ours}}) {
        if (sender == ours && qp.channel.ordering != Ordering::go_back_n) continue;
        std::vector<QpPacket> sorted;
        std::ranges::copy_if(qp.packets, std::back_inserter(sorted),
                             [&](const QpPacket& packet) { return packet.is(role, sender); });
        std::ranges::stable_sort(sorted, {}, &QpPacket::psn);
        for (auto next = sorted.begin(); QpPacket& packet : qp.packets) {
            if (!packet.is(role, sender)) continue;
            if (next->frame != packet.frame && sender == ours) remarks.add(sent_in_psn_order, packet.frame);
            packet = *next++;
        }
    }
}

}  // namespace rdmascope::replay
