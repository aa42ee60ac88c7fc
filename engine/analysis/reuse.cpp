#include "engine/analysis/reuse.hpp"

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
    const auto ending = pause >= long_pause ? flow.requests.unanswered() : std::nullopt;
    if (!ending || pause < (flow.traffic.last - ending->request.time) / (ending->sends - 1) * missed_retries)
        return false;
    const Psn psn = on.packet.psn;
    const Psn stuck = flow.requests.recovery().retries().psn;
    return psn - stuck < 0 || psn - flow.requests.sequence().next() > 0 ||
           (psn == stuck && ending->sends > most_retries);
}

}  // namespace

bool starts_new_connection(const Flow& flow, const Observed& on) {
    if (!may_open_connection(flow, on)) return false;
    const Packet& packet = on.packet;
    const Stream& requests = flow.requests;
    const bool has_other_port =
        packet.is_roce_v2() && !flow.source_port_changed && flow.traffic.source_port != packet.source_port;
    return requests.sequence().is_far_off(packet.psn) || has_died_before(flow, on) ||
           (has_other_port && requests.is_all_answered() && packet.psn == requests.sequence().first());
}

void watch_for_reuse(Flow& flow, const Observed& on) {
    const Stream& requests = flow.requests;
    if (flow.peer != nullptr && may_open_connection(flow, on)) {
        const Duration pause = on.time - std::max(flow.traffic.last, requests.latest_progress().time);
        const Psn psn = on.packet.psn;
        const bool was_refused = flow.peer->responses->naks.fatal > 0;
        const bool is_out_of_turn = requests.has_answered(psn) || requests.sequence().is_beyond(psn - 1);
        const bool had_ended = requests.is_all_answered() || pause >= long_pause;
        const bool continues_fork = flow.fork && pause < long_pause && psn - flow.fork->since.back().psn > 0;
        if (pause >= tap_jitter && !continues_fork && (was_refused || (is_out_of_turn && had_ended)))
            flow.fork = std::make_unique<Fork>(Fork{requests, flow.traffic, pause, was_refused});
    }
    if (flow.fork && flow.fork->since.size() == Outstanding::limit) flow.fork.reset();
    if (flow.fork) flow.fork->traffic_since.add(on);
}

bool shows_reuse(const Fork& fork, const Response& response) {
    const auto answered = std::ranges::find(fork.since, response.psn, &Request::psn);
    if (answered == fork.since.end() || response.answer() == Answer::sequence_nak) return false;
    // A QP in the error state answers nothing.
    if (fork.was_refused) return response.answer() != Answer::fatal_nak || fork.pause >= long_pause;

    const auto old_msn = fork.requests.answered_msn();
    if (!response.msn || !old_msn || *response.msn > fork.since.size()) return false;
    // A duplicate draws the newest MSN. Only a new QP takes that back.
    if (Psn{*response.msn} - Psn{*old_msn} < 0) return true;

    // The old QP's count may be the same by chance, but hardly for a PSN from before its first or after such a pause.
    const auto messages = std::count_if(fork.since.begin(), std::next(answered),
                                        [](const Request& it) { return info(it.opcode).ends_message(); });
    return std::cmp_equal(*response.msn, messages) &&
           ((messages > 0 && response.psn - fork.requests.sequence().first() < 0) ||
            (fork.pause >= very_long_pause && fork.requests.has_answered(response.psn)));
}

}  // namespace rdmascope
