#include "engine/analysis/verdict/diagnosis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/analysis/verdict/application.hpp"
#include "engine/analysis/verdict/congestion.hpp"
#include "engine/analysis/verdict/failures.hpp"
#include "engine/analysis/verdict/inconclusive.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t named_causes = 2;

std::vector<Counter> counters_for(const RetransmitCost& cost, const ConnectionSummary& summary, std::size_t sender) {
    const Address& requester = summary.ends.at(sender).address;
    const ConnectionEnd& responder = summary.ends.at(1 - sender);
    const Counter timer{requester, "local_ack_timeout_err", "completer_retry_err"};
    const Counter duplicates{responder.address, "duplicate_request", "duplicate_request"};
    switch (cost.cause) {
        case Cause::lost_before_tap:
        case Cause::lost_after_tap:
        case Cause::damaged:
        case Cause::reordered:
            if (responder.naks.sequence == 0) return {timer};
            // rxe's rcvd_seq_err does not move if the NAK names the oldest unacknowledged PSN.
            return {{requester, "packet_seq_err", "completer_retry_err"},
                    {responder.address, "out_of_sequence", "out_of_seq_request"}};
        case Cause::response_lost_before_tap:
        case Cause::response_lost_after_tap:
            if (!cost.is_implied_nak) return {timer, duplicates};
            return {{requester, "implied_nak_seq_err", "completer_retry_err"}, duplicates};
        case Cause::spurious: return {timer, duplicates};
        case Cause::timeout: return {timer};
        default: return {};
    }
}

/// The costliest causes of each direction, and for the first of all the counters and what to check.
Diagnosis name_causes(const ConnectionSummary& summary) {
    Diagnosis diagnosis;
    std::size_t unnamed = 0;
    const auto name = [&](const RetransmitCost& cost, std::size_t sender) {
        if (diagnosis.what.empty()) {
            diagnosis.frame = cost.first_frame;
            diagnosis.counters = counters_for(cost, summary, sender);
            diagnosis.check = name_hosts(info(cost.cause).check, summary.hosts(sender));
        }
        diagnosis.what += describe(cost, summary.hosts(sender)) + " ";
    };
    for (const std::size_t sender : {summary.requester, 1 - summary.requester}) {
        for (std::size_t named = 0; const RetransmitCost& cost : summary.ends.at(sender).costs) {
            if (named++ < named_causes) {
                name(cost, sender);
            } else {
                ++unnamed;
            }
        }
    }
    if (const RetransmitCost* timeouts = summary.figures.costs.find(Cause::cm_timeout)) name(*timeouts, 0);
    if (unnamed > 0)
        diagnosis.what += fmt::format("There {} {}. ", unnamed == 1 ? "was" : "were", counted(unnamed, "other cause"));
    return diagnosis;
}

Diagnosis diagnose_not_ready(const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const ConnectionEnd& responder = summary.ends.at(1 - summary.requester);
    const Naks& naks = responder.naks;
    const std::chrono::duration<double, std::milli> wait = rnr_wait(naks.not_ready_syndrome);
    Diagnosis diagnosis{
        .what = fmt::format("{} was not ready {}, {}in frame {}. RNR timer code {} means a wait of {:g} ms.",
                            to_string(responder.address), times(naks.not_ready), naks.not_ready > 1 ? "first " : "",
                            naks.first_not_ready, raw(naks.not_ready_syndrome) & 0x1F, wait.count()),
        .frame = naks.first_not_ready,
        .counters = {{requester.address, "rnr_nak_retry_err", "rcvd_rnr_err"}}};
    if (naks.not_ready > naks.not_ready_without_receive)
        diagnosis.counters.insert(diagnosis.counters.begin(), {responder.address, "out_of_buffer", "send_rnr_err"});
    const RetransmitCost* waits = requester.costs.find(Cause::receiver_not_ready);
    if (waits != nullptr && waits->time_lost > Duration{})
        diagnosis.what += fmt::format(" The waits took {}.", cost_of(waits->time_lost, summary));

    const std::uint8_t limit = requester.agreed.rnr_retry_count.value_or(max_retry_count);
    const std::string exceeded = describe(CompletionStatus::rnr_retry_exceeded);
    if (waits == nullptr) {
        diagnosis.what += " The capture lacks the requests, so it does not show whether the connection recovered.";
    } else if (!requester.loss_remains) {
        diagnosis.what += " The connection recovered.";
        diagnosis.status = CompletionStatus::success;
        diagnosis.application = "Apart from the delay, no error is visible on the wire.";
    } else if (requester.has_run_out_of_retries && requester.retries.is_due_to_rnr) {
        diagnosis.what += fmt::format(" The RNR retry count is exhausted: CM agreed on a count of {}.", limit);
        diagnosis.status = CompletionStatus::rnr_retry_exceeded;
        diagnosis.application = fmt::format("The application on {{requester}} gets {}.", exceeded);
    } else if (requester.is_overdue(Overdue::Kind::no_progress)) {
        diagnosis.what += fmt::format(" The connection never recovers: its last request got {}.",
                                      counted(naks.not_ready_in_a_row, "RNR NAK"));
        diagnosis.application = fmt::format(
            "The application on {{requester}} gets {}. With an RNR retry count of 7, it waits without a completion.",
            exceeded);
    } else {
        diagnosis.what += " The capture ends before the connection recovers from the last RNR NAK.";
        diagnosis.application =
            fmt::format("If the RNR retries are exhausted, the application on {{requester}} gets {}.", exceeded);
    }
    return diagnosis;
}

Diagnosis diagnose_one_sided(const ConnectionSummary& summary) {
    if (summary.continued_as)
        return {.what =
                    fmt::format("The peer of this QP was found later: see connection {}.", raw(*summary.continued_as))};
    const ConnectionEnd& sender = summary.ends[summary.ends[0].traffic.packets > 0 ? 0 : 1];
    Diagnosis diagnosis{.what = fmt::format("The capture holds only the packets from {}.", to_string(sender.address)),
                        .frame = summary.first_frame,
                        .check = "Capture both directions."};
    // Responses show that the peer is alive.
    if (&sender == summary.ends.data())
        diagnosis.check += " If this capture already covers both directions, the peer sends nothing.";
    if (sender.retransmissions + sender.naks.sequence > 0) {
        diagnosis.what += sender.retransmissions > 0
                              ? fmt::format(" That host retransmitted {}.", counted(sender.retransmissions, "packet"))
                              : fmt::format(" That host sent {}.", counted(sender.naks.sequence, "sequence NAK"));
    }
    // A sender that goes on and on is being answered.
    const bool may_be_stuck = sender.traffic.messages > 0 && (sender.traffic.messages == 1 || sender.loss_remains);
    const FrameRoute route = sender.traffic.first_route();
    const bool is_link_local = route.framing == Framing::roce_v2_ipv6 && sender.address.gid().value().is_link_local();
    if (may_be_stuck && (route.is_self_addressed() || is_link_local)) {
        diagnosis.what += route.is_self_addressed()
                              ? " The destination MAC is the source MAC, so the frames are addressed to the sender: "
                                "neighbour resolution is wrong."
                              : " The source address is link-local, so the sender may use the wrong GID index.";
        diagnosis.application = fmt::format("If no response comes, the application on {} gets {}.",
                                            to_string(sender.address), describe(CompletionStatus::retry_exceeded));
    }
    return diagnosis;
}

Diagnosis diagnose_incomplete(const ConnectionSummary& summary) {
    Diagnosis diagnosis = name_causes(summary);
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const std::string exceeded = describe(CompletionStatus::retry_exceeded);
    if (requester.is_overdue(Overdue::Kind::no_progress)) {
        diagnosis.what +=
            fmt::format("The connection never recovers: PSN {} was sent {}.",
                        summary.failed.value().request.wire_psn.value(), times(summary.failed.value().sends));
        diagnosis.status = CompletionStatus::retry_exceeded;
        diagnosis.application =
            fmt::format("The application on {{requester}} gets {} when the retries are exhausted.", exceeded);
    } else if (requester.has_run_out_of_retries) {
        diagnosis.what += fmt::format(
            "Retry count exhausted: the NAK in frame {} asks for another retry, and CM agreed on a retry count of {}.",
            requester.retries.due.frame, requester.retries.counted);
        diagnosis.status = CompletionStatus::retry_exceeded;
        diagnosis.application = fmt::format("The application on {{requester}} gets {}.", exceeded);
    } else if (const auto& overdue = requester.overdue; overdue && overdue->kind == Overdue::Kind::peer_silent) {
        diagnosis.frame = overdue->failed.request.frame;
        diagnosis.what += fmt::format(
            "{} got no response for {}, starting at frame {}. Either {{responder}} has stopped responding and the "
            "timeout of {{requester}} is long or disabled, or the capture no longer holds the packets from "
            "{{responder}}.",
            counted(overdue->requests, "request"), show_time(overdue->wait), diagnosis.frame);
    } else if (requester.loss_remains) {
        diagnosis.what += "The capture ends before the connection recovers from the last loss.";
        diagnosis.application =
            fmt::format("If the connection does not recover, the application on {{requester}} gets {}.", exceeded);
    } else if (summary.protocol && summary.protocol->is_waiting()) {
        return diagnose_application(summary);
    } else if (const auto& paths = *summary.paths; paths[0].is_blocked_by_icmp() || paths[1].is_blocked_by_icmp()) {
        diagnosis.frame = (paths[0].is_blocked_by_icmp() ? paths[0] : paths[1]).icmp.value().first.frame;
        diagnosis.what += "The connection makes no progress after ICMP errors about its packets.";
    } else if (summary.violation) {
        diagnosis.frame = summary.violation->finding.frame;
        diagnosis.what += fmt::format(
            "The packet in frame {} has a wrong checksum, and the capture holds no retransmission.", diagnosis.frame);
    } else {
        const FrameNumber delayed = summary.cm ? summary.cm->delayed : 0;
        diagnosis.what += "The capture ends before connection set-up has finished";
        diagnosis.what += delayed != 0 ? fmt::format(
                                             ". The MRA in frame {} says that the application has not yet accepted or "
                                             "rejected the connection.",
                                             delayed)
                                       : ".";
    }
    return diagnosis;
}

Diagnosis diagnose_recovered(const ConnectionSummary& summary) {
    Diagnosis diagnosis = name_causes(summary);
    const RetransmitCost* pause = summary.figures.costs.find(Cause::pause);
    const Duration lost = summary.figures.costs.time_lost() - (pause != nullptr ? pause->time_lost : Duration{});
    diagnosis.what += fmt::format("Recovered after {}{}.", counted(summary.figures.retransmissions, "retransmission"),
                                  lost > Duration{} ? ", at a cost of " + cost_of(lost, summary) : "");
    if (const FrameNumber migrated = summary.ends.at(summary.requester).history.migrated; migrated != 0)
        diagnosis.what += fmt::format(" In frame {}, the connection moved to its alternate path.", migrated);
    for (const ConnectionEnd& end : summary.ends) {
        if (end.recovery_style == RecoveryStyle::selective_repeat)
            diagnosis.what += fmt::format(" {} uses selective repeat: it retransmits only the missing packets.",
                                          to_string(end.address));
    }
    diagnosis.status = CompletionStatus::success;
    diagnosis.application = "Apart from that, no error is visible on the wire.";
    return diagnosis;
}

std::string describe_health(const ConnectionSummary& summary) {
    const auto& [one, other] = summary.ends;
    if (summary.cm && one.traffic.packets + other.traffic.packets == 0) {
        return summary.service == Service::ud
                   ? "SIDR resolved the service. Its datagrams are listed as a separate connection."
                   : "The CM exchange completed, and the capture holds no data packets.";
    }
    std::string text =
        "No error is visible on the wire, but this transport service has no ACKs that would show a loss.";
    if (const std::uint64_t waiting = one.awaiting_ack + other.awaiting_ack; waiting > 0) {
        text =
            fmt::format("The connection has no NAK and no retransmission. The capture ends before the response to {}.",
                        counted(waiting, "packet"));
    } else if (summary.is_reliable()) {
        text = summary.cm && summary.cm->was_slow
                   ? "All requests were acknowledged."
                   : "All requests were acknowledged, and no error is visible on the wire.";
    }
    if (const std::uint64_t overtaken = one.reordering.packets + other.reordering.packets; overtaken > 0) {
        text += fmt::format(" {} came out of order, by up to {}, and caused no NAK. That is reordering, not loss.",
                            counted(overtaken, "packet"),
                            counted(std::max(one.reordering.depth, other.reordering.depth), "PSN"));
    }
    if (summary.coverage < 1)
        text += fmt::format(" The capture holds {} of the connection's PSNs.", show_share(summary.coverage));
    return text;
}

Diagnosis diagnose_verdict(const ConnectionSummary& summary) {
    switch (summary.verdict) {
        case Verdict::rejected: return diagnose_rejected(summary);
        case Verdict::refused: return diagnose_refused(summary);
        case Verdict::unanswered: return diagnose_unanswered(summary);
        case Verdict::receiver_not_ready: return diagnose_not_ready(summary);
        case Verdict::one_sided: return diagnose_one_sided(summary);
        case Verdict::inconclusive: return diagnose_inconclusive(summary);
        case Verdict::incomplete: return diagnose_incomplete(summary);
        case Verdict::recovered: return diagnose_recovered(summary);
        case Verdict::congested: return diagnose_congested(summary);
        case Verdict::faulty: return diagnose_faulty(summary);
        case Verdict::application_error: return diagnose_application(summary);
        case Verdict::healthy: break;
    }
    Diagnosis diagnosis{.what = describe_health(summary)};
    if (summary.cm && summary.cm->was_slow) {
        diagnosis.frame = summary.cm->accepted;
        diagnosis.what += fmt::format(
            " Connection set-up was slow: the REP in frame {} took a whole CM timeout. Either an earlier REP was lost "
            "before the capture point, or the application was slow to accept.",
            diagnosis.frame);
        diagnosis.check = info(Cause::cm_timeout).check;
    }
    return diagnosis;
}

}  // namespace

std::string cost_of(Duration lost, const ConnectionSummary& summary) {
    return fmt::format("{}, or {} of the connection's duration", show_time(lost),
                       show_share(share_of(lost, summary.duration())));
}

void Diagnosis::name_hosts(const QpHosts& hosts) {
    for (std::string* text : {&what, &application, &check}) *text = rdmascope::name_hosts(*text, hosts);
}

std::string describe(const RetransmitCost& cost, const QpHosts& hosts) {
    const CauseInfo& cause = info(cost.cause);
    const std::string phrase = name_hosts(cause.phrase, hosts);
    return cost.count > 1
               ? fmt::format("{} {}, the first at frame {}: {}.", cost.count, cause.events, cost.first_frame, phrase)
               : fmt::format("1 {}, at frame {}: {}.", cause.event, cost.first_frame, phrase);
}

Diagnosis describe_verdict(const ConnectionSummary& summary) {
    Diagnosis diagnosis = diagnose_verdict(summary);
    add_protocol(diagnosis, summary);
    add_congestion(diagnosis, summary);
    diagnosis.name_hosts(summary.hosts(summary.requester));
    return diagnosis;
}

std::string to_string(std::span<const Counter> moved) {
    std::vector<std::string> counters;
    counters.reserve(moved.size());
    for (const Counter& counter : moved) {
        const bool has_two_names = !counter.rxe.empty() && counter.rxe != counter.mlx5;
        counters.push_back(fmt::format("{}{} at {}", counter.mlx5,
                                       has_two_names ? fmt::format(" (rxe: {})", counter.rxe) : "",
                                       to_string(counter.host)));
    }
    return fmt::format("{}", fmt::join(counters, ", "));
}

std::string to_string(const Diagnosis& diagnosis) {
    std::string text = diagnosis.what;
    if (!diagnosis.application.empty()) text += " " + diagnosis.application;
    if (!diagnosis.counters.empty()) text += fmt::format(" NIC counters: {}.", to_string(diagnosis.counters));
    if (!diagnosis.check.empty()) text += " " + diagnosis.check;
    return text;
}

}  // namespace rdmascope
