#include "engine/analysis/verdict/summary.hpp"

#include <fmt/format.h>

#include "engine/analysis/verdict/congestion.hpp"
#include "engine/analysis/verdict/judge.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

void read_flow(ConnectionEnd& end, const Flow& flow) {
    const Scoreboard& board = flow.board();
    const Recovery& recovery = flow.recovery();
    end.traffic = flow.traffic;
    end.naks = flow.responses->naks;
    end.segment = flow.tenant.segment();
    end.reordering = recovery.retransmissions().reordering();
    end.reordering.add(flow.responses->reordered_reads);
    end.agreed = board.agreed();
    end.costs = recovery.costs();
    end.retries = recovery.retries();
    end.retransmissions = recovery.retransmissions().count();
    end.recovery_style = recovery.style(board.psns_uncaptured() > 0);
    end.awaiting_ack = board.in_flight().size();
    if (flow.overdue) end.overdue = *flow.overdue;
    end.missing = board.psns().psns_sent() - board.psns().psns_seen();
    end.retries_lack_their_start = flow.requester.retries_lack_their_start();
    end.has_run_out_of_retries = flow.requester.has_run_out_of_retries();
    end.is_answered_in_vain = end.is_overdue(Overdue::Kind::answered_in_vain);
    end.loss_remains = recovery.has_unrepaired_loss() || end.is_answered_in_vain;
    end.history = *flow.retry_history;
    end.datagrams = *flow.datagrams;
    end.path_mtu = flow.payload_sizes.mtu();
    end.largest_acknowledged = flow.requester.messages().largest_acknowledged().value_or(0);
    end.latest_progress = board.latest_progress().time;
    end.has_certain_retry = recovery.is_certain();
    end.has_responses = board.has_responses();
    end.awaits_response = flow.service != Service::uc && board.awaits_response();
    end.has_completed_work =
        board.has_responses() && (end.history.first_retry.frame == 0 || end.history.psn > board.psns().first());
}

/// Only the PSNs of a connection that has an error, or is stuck, are searched for a mistake.
void look_for_psn_mistakes(ConnectionEnd& end, const Flow& flow, const Violation* violation) {
    if (violation == nullptr && !end.loss_remains && !end.overdue) return;
    end.misjudged_read = find_misjudged_read(flow, violation != nullptr ? &violation->finding : nullptr);
    end.disputed_start = find_disputed_start(flow);
}

Figures figures_of(const ConnectionEnd& end, const Flow& flow) {
    const Traffic& traffic = end.traffic;
    return {traffic.packets,   traffic.messages,
            traffic.bytes,     end.retransmissions,
            end.naks.sequence, end.naks.not_ready,
            end.naks.fatal,    traffic.congestion_marks,
            traffic.cnps,      flow.requester.messages().latency(),
            end.costs};
}

/// Data may flow, and stall, while a REP is still being sent again.
void add_cm_retransmissions(ConnectionSummary& summary) {
    if (!summary.cm || summary.cm->resends.count == 0) return;
    RetransmitCost resends = summary.cm->resends;
    const Duration left = std::max(summary.duration() - summary.figures.costs.time_lost(), Duration{});
    resends.time_lost = std::min(resends.time_lost, left);
    summary.figures.costs.add(resends);
}

}  // namespace

void Figures::add(const Figures& other) {
    for (const auto member :
         {&Figures::packets, &Figures::messages, &Figures::bytes, &Figures::retransmissions, &Figures::sequence_naks,
          &Figures::rnr_naks, &Figures::fatal_naks, &Figures::congestion_marks, &Figures::cnps})
        this->*member += other.*member;
    latency.add(other.latency);
    costs.add(other.costs);
}

std::optional<Duration> ConnectionSummary::set_up_time() const {
    if (!cm || !cm->established || !cm->service) return std::nullopt;
    return std::max(*cm->established - cm->first.time, Duration{});
}

bool ConnectionSummary::has_one_direction() const {
    const auto& [one, other] = ends;
    return (one.traffic.packets > 0) != (other.traffic.packets > 0) && !(one.qpn && other.qpn);
}

bool ConnectionSummary::has_unfinished_work() const {
    return std::ranges::any_of(ends, [](const ConnectionEnd& it) { return it.awaits_response || it.loss_remains; });
}

bool ConnectionSummary::has_given_up() const {
    return std::ranges::any_of(ends, [](const ConnectionEnd& it) {
        return it.has_run_out_of_retries || it.is_overdue(Overdue::Kind::no_progress);
    });
}

/// Payload that is known not to have arrived does not count.
std::optional<double> goodput_of(const ConnectionSummary& summary, const Connection& connection,
                                 const TimeWindow& window) {
    Time first = Time::max();
    Time last = Time::min();
    std::uint64_t bytes = summary.figures.bytes;
    for (const Flow* flow : connection.flows) {
        if (flow == nullptr || flow->traffic.packets == 0) continue;
        first = std::min(first, flow->traffic.first.time);
        last = std::max(last, flow->traffic.last);
        if (summary.verdict == Verdict::one_sided) continue;
        flow->board().in_flight().for_each([&](const Request& request) {
            if (!request.is_rd_atomic() && !request.was_acknowledged && window.holds(request.first_sent.time))
                bytes -= std::min<std::uint64_t>(bytes, request.length);
        });
    }
    return Pace{bytes, window.within({first, last}).length()}.rate();
}

ConnectionSummary summarise(const Connection& connection, std::span<const Pauser> pausers) {
    const auto qpns = connection.qpns();
    const Connection::Life life = connection.life();
    ConnectionSummary summary{.id = connection.id,
                              .service = connection.service,
                              .ends = {{{connection.addresses[0], qpns[0]}, {connection.addresses[1], qpns[1]}}},
                              .first_frame = life.first_frame,
                              .first_time = life.first_time,
                              .last_time = life.last_time,
                              .cm = connection.cm ? std::optional{*connection.cm} : std::nullopt,
                              .protocol = connection.protocol,
                              .continued_as = connection.continued_as,
                              .violation = connection.violation ? std::optional{*connection.violation} : std::nullopt,
                              .paths = connection.paths,
                              .is_sampled = connection.sampled_share.has_value()};
    if (const auto& cm = connection.cm)
        summary.figures = {.packets = cm->packets, .retransmissions = cm->resends.count};
    std::uint64_t psns_seen = 0;
    std::uint64_t psns_sent = 0;
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const Flow* flow = connection.flows.at(sender);
        if (flow == nullptr) continue;
        summary.path_mtu = std::max(summary.path_mtu, flow->payload_sizes.mtu());
        summary.unanswered_mad = flow->unanswered_mad;
        psns_seen += flow->board().psns().psns_seen();
        psns_sent += flow->board().psns().psns_sent();
        summary.snap_length_needed = std::max<std::size_t>(summary.snap_length_needed, flow->snap_length_needed);
        read_flow(summary.ends.at(sender), *flow);
        look_for_psn_mistakes(summary.ends.at(sender), *flow, connection.violation.get());
        summary.figures.add(figures_of(summary.ends.at(sender), *flow));
    }
    if (psns_sent > 0) summary.coverage = static_cast<double>(psns_seen) / static_cast<double>(psns_sent);
    add_pauses(summary, connection, pausers);
    add_cm_retransmissions(summary);
    summary.figures.costs.limit_to(summary.duration());
    for (ConnectionEnd& end : summary.ends) end.costs.limit_to(summary.duration());
    summary.verdict = judge(summary, connection);
    summary.coverage = connection.sampled_share.value_or(summary.coverage);
    if (!connection.sampled_share) summary.goodput = goodput_of(summary, connection);
    return summary;
}

Rank rank_of(const ConnectionSummary& connection) {
    const Figures& figures = connection.figures;
    return {connection.verdict, -figures.costs.time_lost(), -figures.retransmitted_share(), connection.id};
}

bool is_worse(const ConnectionSummary& one, const ConnectionSummary& other) {
    return rank_of(one) < rank_of(other);
}

std::span<const Term> all_verdicts() {
    static constexpr auto verdicts = std::to_array<Term>({
        {"rejected", "CM rejected the connection",
         "One side sent a REJ, or a SIDR_REP with an error status. The diagnosis gives the reason."},
        {"refused", "The responder sent a fatal NAK",
         "The responder refused a request with invalid request, remote access error or remote operational error. Both "
         "QPs go to the error state."},
        {"unanswered", "A request got no response",
         "A request, REQ or REP was sent three times or more without a response, or the retries of a request are "
         "exhausted, or its responses never reach the requester, or a MAD timed out."},
        {"faulty", "A host broke the protocol",
         "A host sent a packet that a conforming receiver drops or refuses, or it counts its PSNs wrongly. The "
         "connection did not do its work, or did it only because the peer does not check."},
        {"application-error", "The protocol on top of RDMA reports a failure",
         "The transport worked, but an operation of the protocol on top, such as an NVMe-oF command, failed or timed "
         "out."},
        {"receiver-not-ready", "The responder sent RNR NAKs",
         "The responder was not ready for a request, usually because its receive queue was empty. The diagnosis says "
         "whether the connection recovered."},
        {"one-sided", "The capture holds only one direction",
         "The capture holds the packets of only one end of a reliable connection, so it cannot show whether the "
         "connection works. Capture both directions."},
        {"inconclusive", "The capture cannot show whether the connection worked",
         "No failure is visible, but neither is the completion of the work. The capture holds only sFlow samples, or "
         "has cut a header that the verdict needs, or lacks a response that is overdue, or ends before any response, "
         "or lacks PSNs of UC or UD. The diagnosis says what is missing and how to capture it."},
        {"incomplete", "The connection had not recovered when the capture ended",
         "A loss or a CM timeout is not repaired at the end of the capture, or NAKs and retries make no progress, or "
         "the responder seems to have stopped."},
        {"recovered", "The connection recovered from all losses and timeouts",
         "The capture holds retransmissions or sequence NAKs, and the connection continued after each. The diagnosis "
         "gives the causes and the time lost."},
        {"congested", "Congestion control or pause frames slowed the connection",
         "No packet was retransmitted, but the capture holds congestion marks or CNPs for the connection, pause frames "
         "that its sender waited for, or a pause storm during which it sent nothing."},
        {"healthy", "The work was completed without trouble",
         "Every request was acknowledged, apart from those in flight when the capture ends. The connection has no "
         "error, NAK, retransmission, CNP or wait for a pause. UC and UD have no ACKs, so there it means that no PSN "
         "is missing. A capture does not show errors inside the application."},
    });
    static_assert(verdicts.size() == verdict_count);
    return verdicts;
}

std::string_view to_string(Verdict verdict) {
    return all_verdicts()[raw(verdict)].id;
}

std::string to_string(const ConnectionEnd& end) {
    const std::string host = show_host(end.address, end.name);
    return end.qpn ? fmt::format("{} QP {:#x}", host, raw(*end.qpn)) : host;
}

}  // namespace rdmascope
