// What the recorded peer did that a conforming target does not do. The replay then diverges, and a remark says why.

#include "engine/analysis/flow/psn_jump.hpp"
#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

bool has_frame(const QpTrace& qp, FrameNumber frame) {
    return std::ranges::find(qp.packets, frame, &QpPacket::frame) != qp.packets.end();
}

void refuse_psn_jump(const QpTrace& qp, const Trace& trace) {
    const auto& violation = qp.summary->violation;
    if (violation && violation->sender == trace.peer && violation->finding.rule == &rules::psn_jump)
        refuse(violation->finding.frame,
               "its PSN jumps, and the target cannot be made to count wrongly; use --as to play its sender");
}

void remark_on_misjudged_read(const QpTrace& qp, Remarks& remarks) {
    if (const FrameNumber frame = qp.facts.misjudged_read; frame != 0 && has_frame(qp, frame))
        remarks.add(
            "expected to diverge: the peer counts the PSNs of a READ wrongly, or with another path MTU than our "
            "responses have",
            frame);
}

void remark_on_fatal_nak(const QpTrace& qp, Remarks& remarks) {
    const auto fatal = std::ranges::find_if(
        qp.packets, [](const QpPacket& it) { return !it.is_ours && it.is_answer(Answer::fatal_nak); });
    const auto later = std::find_if(fatal, qp.packets.end(), [&](const QpPacket& it) {
        return it.is(Role::response, peers) && it.psn >= fatal->psn && !it.is_answer(Answer::fatal_nak);
    });
    if (later != qp.packets.end())
        remarks.add("expected to diverge: the peer still responds after its fatal NAK, which puts a QP in error",
                    later->frame);
}

}  // namespace

void remark_on_peers_faults(const QpTrace& qp, const Trace& trace, Remarks& remarks) {
    if (qp.summary == nullptr || !qp.channel.is_reliable()) return;
    if (qp.is_first) refuse_psn_jump(qp, trace);
    remark_on_misjudged_read(qp, remarks);
    if (qp.facts.has_fatal_nak) remark_on_fatal_nak(qp, remarks);
}

}  // namespace rdmascope::replay
