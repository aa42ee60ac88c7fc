// Without CM, the analysis pairs two QPs by their PSNs. If several QPs use the same PSNs and the capture misses the
// first requests of one, its responses can be taken for those of another.

#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

/// For a response with data, whose PSN is one of the request's.
bool fits(const QpPacket& response, const QpPacket& request, const QpTrace& qp) {
    const Operation operation = request.opcode().operation;
    if (response.opcode().operation != response_to(operation)) return false;
    if (operation != Operation::read) return true;
    const std::uint32_t mtu = bytes_in(qp.channel.mtu);
    const std::uint32_t rest = request.headers().length - static_cast<std::uint32_t>(response.psn - request.psn) * mtu;
    return response.body.payload().size() == std::min(rest, mtu) && response.opcode().ends_message() == (rest <= mtu);
}

const QpPacket* first_misfit(const QpTrace& qp, bool requester) {
    const PsnIndex requests{qp.packets,
                            [&](const QpPacket& it) { return it.is(Role::request, requester) && it.is_valid(); }};
    for (const QpPacket& response : qp.packets) {
        if (!response.is(Role::response, !requester) || response.opcode().operation == Operation::acknowledge) continue;
        const auto earlier = requests.up_to(response.psn);
        if (earlier.empty()) continue;
        const QpPacket& request = qp.packets[earlier.back().second];
        if (response.psn < qp.end_of(request) && !fits(response, request, qp)) return &response;
    }
    return nullptr;
}

}  // namespace

void remark_on_doubtful_pairing(const QpTrace& qp, const Trace& trace, Remarks& remarks) {
    if (!trace.has_capture_drops || trace.connections.size() < 2 || !qp.channel.is_reliable() || qp.channel.uses_cm)
        return;
    for (const bool requester : {ours, peers}) {
        if (const QpPacket* response = first_misfit(qp, requester))
            remarks.add(
                "expected to diverge: this response does not fit the request with its PSN; it may belong to another "
                "QP, because the capture misses packets and has no CM handshake to show which QPs are connected",
                response->frame);
    }
}

}  // namespace rdmascope::replay
