// Puts each packet after those that it had to wait for.

#include <functional>

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

bool has_early_response(const QpTrace& qp, bool requester) {
    RelativePsn requested = 0;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, requester)) requested = std::max(requested, qp.end_of(packet));
        if (packet.is(Role::response, !requester) && packet.psn >= requested) return true;
    }
    return false;
}

void hold_early_responses(QpTrace& qp, bool requester) {
    std::vector<QpPacket> ordered;
    ordered.reserve(qp.packets.size());
    std::multimap<RelativePsn, QpPacket> held;
    RelativePsn requested = 0;
    const auto release_before = [&](RelativePsn end) {
        while (!held.empty() && held.begin()->first < end) ordered.push_back(held.extract(held.begin()).mapped());
    };
    for (const QpPacket& packet : qp.packets) {
        if (packet.is_in_sequence_of(requester) && packet.role == Role::response && packet.psn >= requested) {
            held.emplace(packet.psn, packet);
            continue;
        }
        ordered.push_back(packet);
        if (packet.is(Role::request, requester)) release_before(requested = std::max(requested, qp.end_of(packet)));
    }
    release_before(INT64_MAX);
    qp.packets = std::move(ordered);
}

/// The peer's QP accepts no data until it has our REP. Its RTU shows that it has, so the plan must wait for an RTU.
void await_rtu_after_our_rep(QpTrace& qp) {
    std::vector<QpPacket>& packets = qp.packets;
    const auto rep = std::ranges::find_if(packets, [](const QpPacket& packet) { return packet.is_cm(CmKind::rep); });
    const auto first_data = std::find_if(rep, packets.end(), [](const QpPacket& packet) { return packet.is_data(); });
    if (first_data == packets.end() || !rep->is_ours) return;
    const auto rtu = std::find_if(rep, packets.end(), [](const QpPacket& packet) { return packet.is_cm(CmKind::rtu); });
    if (rtu == packets.end()) {
        const Mad mad = build_cm(CmKind::rtu, {}, {}, {});
        const Body body{build_transport(rep->headers(), mad)};
        packets.insert(first_data, {{.frame = rep->frame, .time = rep->time, .body = body}, Role::cm});
    } else if (rtu > first_data) {
        std::rotate(first_data, rtu, rtu + 1);
    }
}

void order_cm_messages(QpTrace& qp) {
    std::vector<QpPacket>& packets = qp.packets;
    const auto is_disconnect = [](const QpPacket& packet) {
        return packet.is_cm(CmKind::dreq) || packet.is_cm(CmKind::drep);
    };
    const auto rep = std::ranges::find_if(
        packets, [](const QpPacket& packet) { return packet.is_cm(CmKind::rep) || packet.is_cm(CmKind::sidr_rep); });
    if (rep != packets.end())
        std::stable_partition(packets.begin(), rep + 1, [](const QpPacket& packet) {
            return packet.role == Role::cm && !packet.is_cm(CmKind::rtu);
        });
    const auto req = std::ranges::find_if(
        packets, [](const QpPacket& packet) { return packet.is_cm(CmKind::req) || packet.is_cm(CmKind::sidr_req); });
    if (req != packets.end()) std::rotate(packets.begin(), req, req + 1);
    await_rtu_after_our_rep(qp);

    // A real QP goes on for a moment after a DREQ, but the target's may stop at once. So the DREQ moves after the data.
    const auto last_data = std::find_if(packets.rbegin(), packets.rend(), [](const QpPacket& packet) {
        return packet.role != Role::cm && !packet.is_ours;
    });
    std::stable_partition(packets.begin(), last_data.base(), std::not_fn(is_disconnect));
}

}  // namespace

void put_in_causal_order(QpTrace& qp) {
    for (const bool requester : {ours, peers}) {
        if (has_early_response(qp, requester)) hold_early_responses(qp, requester);
    }
    if (qp.has_cm()) order_cm_messages(qp);
}

}  // namespace rdmascope::replay
