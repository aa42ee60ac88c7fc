#include "replay/planner/order/choose_packets.hpp"

namespace rdmascope::replay {
namespace {

// CM and other MADs. The target's own timers decide what it retransmits, so the plan waits for each message only once.

/// Whether two DREQs cross is a race. A DREP is also optional if the capture missed our DREQ.
void choose_cm_to_await(QpTrace& qp) {
    const bool we_disconnect = qp.find_cm(CmKind::dreq, ours) != nullptr;
    const bool dreqs_cross = we_disconnect && qp.find_cm(CmKind::dreq, peers) != nullptr;
    std::set<CmKind> seen;
    for (QpPacket& packet : qp.packets) {
        if (!packet.is(Role::cm, peers)) continue;
        const CmKind kind = packet.body.cm().value().kind;
        packet.is_ignored = !seen.insert(kind).second || kind == CmKind::mra;
        packet.is_optional =
            (dreqs_cross && kind == CmKind::dreq) || (kind == CmKind::drep && (dreqs_cross || !we_disconnect));
    }
}

bool is_rmpp(const QpPacket& packet, RmppType type) {
    const auto rmpp = packet.role == Role::mad ? active_rmpp_in(packet.body.payload()) : std::nullopt;
    return rmpp && (*rmpp)[Rmpp::type] == type;
}

void remark_on_unacknowledged_segments(const QpTrace& qp, Remarks& remarks) {
    const auto segment =
        std::ranges::find_if(qp.packets, [](const QpPacket& it) { return it.is_ours && is_rmpp(it, RmppType::data); });
    if (segment != qp.packets.end() &&
        std::ranges::none_of(qp.packets, [](const QpPacket& it) { return !it.is_ours && is_rmpp(it, RmppType::ack); }))
        remarks.add("the peer never acknowledged this RMPP segment, so a target that does diverges", segment->frame);
}

void choose_mads_to_await(QpTrace& qp) {
    std::set<std::int64_t> seen;
    for (QpPacket& packet : qp.packets) {
        if (packet.is(Role::mad, peers)) packet.is_ignored = !seen.insert(place_in_transaction(packet.body)).second;
    }
}

}  // namespace

void choose_packets(QpTrace& qp, const Trace& trace, Remarks& remarks) {
    if (qp.has_cm()) choose_cm_to_await(qp);
    if (qp.channel.transaction) {
        choose_mads_to_await(qp);
        remark_on_unacknowledged_segments(qp, remarks);
    }
    if (!qp.channel.is_reliable()) {
        for (QpPacket& packet : qp.packets) packet.is_executed = packet.is(Role::request, ours);
        return;
    }
    choose_in_our_sequence(qp, trace, remarks);
    choose_in_peers_sequence(qp, trace, remarks);
}

}  // namespace rdmascope::replay
