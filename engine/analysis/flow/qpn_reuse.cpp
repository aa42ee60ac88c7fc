#include "engine/analysis/flow/qpn_reuse.hpp"

#include <utility>

namespace rdmascope {
namespace {

using namespace std::chrono_literals;

/// Time enough to make a new QP, and for the packets of the old one to drain.
constexpr Duration long_pause = 1s;

/// Longer than any ACK timeout in use.
constexpr Duration very_long_pause = 30s;

/// A requester has given up if it pauses for this many of its retry intervals.
constexpr int missed_retries = 16;

bool may_open_connection(const Flow& flow, const Observed& on) {
    const Packet& packet = on.packet;
    return flow.announced_in == 0 && packet.opcode.is_connected() && !packet.opcode.is_response() &&
           on.time - flow.traffic.last >= tap_jitter && packet.icrc != IcrcStatus::bad;
}

/// The flow retried in vain and stopped. It goes on only with PSNs that it owes, and only if it had retries left.
bool has_died_before(const Flow& flow, const Observed& on) {
    const Duration pause = on.time - flow.traffic.last;
    const auto ending = pause >= long_pause ? flow.requester.unanswered() : std::nullopt;
    if (!ending || pause < (flow.traffic.last - ending->request.time) / (ending->sends - 1) * missed_retries)
        return false;
    const RelativePsn psn = flow.board().psns().unwrap(on.packet.psn);
    const RelativePsn stuck = flow.recovery().retries().psn;
    return psn < stuck || psn > flow.board().psns().end() || (psn == stuck && ending->sends > max_retry_count);
}

}  // namespace

bool starts_new_connection(const Flow& flow, const Observed& on) {
    if (!may_open_connection(flow, on)) return false;
    const Packet& packet = on.packet;
    const PsnSequence& psns = flow.board().psns();
    const RelativePsn psn = psns.unwrap(packet.psn);
    const bool has_other_port =
        packet.is_roce_v2() && !flow.source_port_changed && flow.traffic.source_port != packet.source_port;
    return (psns.is_far_off(psn) && !wraps_early(psns, packet.psn)) || has_died_before(flow, on) ||
           (has_other_port && flow.board().is_all_acknowledged() && psn == psns.first());
}

void watch_for_reuse(Flow& flow, const Observed& on) {
    std::unique_ptr<QpnReuseCheckpoint>& checkpoint = flow.checkpoint;
    if (flow.peer != nullptr && may_open_connection(flow, on)) {
        const Scoreboard& board = flow.board();
        const Duration pause = on.time - std::max(flow.traffic.last, board.latest_progress().time);
        const RelativePsn psn = board.psns().unwrap(on.packet.psn);
        const bool was_refused = flow.peer->responses->naks.fatal > 0;
        const bool is_out_of_turn = board.is_acknowledged(psn) || board.psns().is_beyond(psn - 1);
        const bool had_ended = board.is_all_acknowledged() || pause >= long_pause;
        const bool goes_on = checkpoint && pause < long_pause && on.packet.psn - checkpoint->since.back().wire_psn > 0;
        if (pause >= tap_jitter && !goes_on && board.in_flight().size() <= limits::reuse_window.max &&
            (was_refused || (is_out_of_turn && had_ended)))
            checkpoint = std::make_unique<QpnReuseCheckpoint>(
                QpnReuseCheckpoint{flow.requester, flow.traffic, pause, was_refused});
    }
    if (checkpoint && checkpoint->since.size() == limits::reuse_window.max) checkpoint.reset();
    if (checkpoint) checkpoint->traffic_since.add(on);
}

bool shows_reuse(const QpnReuseCheckpoint& checkpoint, const Response& response) {
    const std::vector<Request>& since = checkpoint.since;
    const auto answered = std::ranges::find(since, response.wire_psn, &Request::wire_psn);
    if (answered == since.end() || response.answer() == Answer::sequence_nak) return false;
    // A QP in the error state answers nothing.
    if (checkpoint.was_refused) return response.answer() != Answer::fatal_nak || checkpoint.pause >= long_pause;

    const Scoreboard& old = checkpoint.requester.board();
    const auto old_msn = old.acknowledged_msn();
    if (!response.msn || !old_msn || *response.msn > since.size()) return false;
    // A duplicate draws the newest MSN. Only a new QP takes that back.
    if (Psn{*response.msn} - Psn{*old_msn} < 0) return true;

    // The old QP's count may be the same by chance, but hardly for a PSN from before its first or after such a pause.
    const auto messages = std::count_if(since.begin(), std::next(answered),
                                        [](const Request& it) { return info(it.opcode).ends_message(); });
    const RelativePsn psn = old.psns().unwrap(response.wire_psn);
    return std::cmp_equal(*response.msn, messages) &&
           ((messages > 0 && psn < old.psns().first()) ||
            (checkpoint.pause >= very_long_pause && old.is_acknowledged(psn)));
}

}  // namespace rdmascope
