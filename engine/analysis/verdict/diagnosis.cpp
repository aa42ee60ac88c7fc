#include "engine/analysis/verdict/diagnosis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/analysis/verdict/failures.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t named_causes = 2;

std::string cost_of(Duration lost, const ConnectionSummary& summary) {
    return fmt::format("{}, {} of the connection's time", show_time(lost),
                       show_share(share_of(lost, summary.duration())));
}

std::vector<Counter> counters_for(const RetransmitCost& cost, const ConnectionSummary& summary) {
    const std::size_t sender = summary.ends.at(summary.requester).costs.find(cost.cause) != nullptr
                                   ? summary.requester
                                   : 1 - summary.requester;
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
            return {{requester, "packet_seq_err", "rcvd_seq_err"},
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

/// The costliest causes, and for the first of them the counters and what to check.
Diagnosis name_causes(const ConnectionSummary& summary) {
    Diagnosis diagnosis;
    std::size_t named = 0;
    for (const RetransmitCost& cost : summary.figures.costs) {
        if (cost.cause == Cause::pause) continue;
        if (named++ == 0) {
            diagnosis.frame = cost.first_frame;
            diagnosis.counters = counters_for(cost, summary);
            diagnosis.check = info(cost.cause).check;
        }
        if (named > named_causes) continue;
        diagnosis.what +=
            cost.count == 1
                ? fmt::format("Frame {} shows that {}. ", cost.first_frame, info(cost.cause).phrase)
                : fmt::format("{} times from frame {} on, {}. ", cost.count, cost.first_frame, info(cost.cause).phrase);
    }
    if (named > named_causes)
        diagnosis.what += fmt::format("There {} {}. ", named == named_causes + 1 ? "was" : "were",
                                      counted(named - named_causes, "more cause"));
    return diagnosis;
}

void add_congestion(Diagnosis& diagnosis, const ConnectionSummary& summary) {
    std::string& text = diagnosis.what;
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const Traffic& traffic = summary.ends.at(sender).traffic;
        if (traffic.cnps == 0) continue;
        // Without the other direction, a flow holds the CNPs that slow it.
        const std::size_t index = traffic.holds_own_cnps ? sender : 1 - sender;
        const ConnectionEnd& slowed = summary.ends.at(index);
        diagnosis.counters.push_back({slowed.address, "rp_cnp_handled"});
        diagnosis.counters.push_back({summary.ends.at(1 - index).address, "np_cnp_sent"});
        text += fmt::format(" {} told {} to slow down, from frame {} on.", counted(traffic.cnps, "CNP"),
                            to_string(slowed.address), traffic.first_cnp);
    }
    if (const std::uint64_t marks = summary.figures.congestion_marks; marks > 0) {
        text += fmt::format(" The network marked {} as congested{}.", counted(marks, "packet"),
                            summary.figures.cnps == 0 ? ", and the capture holds no CNP" : "");
    }
    if (const RetransmitCost* pause = summary.figures.costs.find(Cause::pause))
        text += fmt::format(" Pause frames, from frame {} on, stopped its priority for {}.", pause->first_frame,
                            cost_of(summary.paused, summary));
}

Diagnosis diagnose_not_ready(const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const ConnectionEnd& responder = summary.ends.at(1 - summary.requester);
    const Naks& naks = responder.naks;
    const std::chrono::duration<double, std::milli> wait = rnr_wait(naks.not_ready_syndrome);
    Diagnosis diagnosis{
        .what =
            fmt::format("The receive queue of {} ran empty {}, {}in frame {}; timer code {} means a wait of {:g} ms.",
                        to_string(responder.address), times(naks.not_ready), naks.not_ready > 1 ? "first " : "",
                        naks.first_not_ready, raw(naks.not_ready_syndrome) & 0x1F, wait.count()),
        .frame = naks.first_not_ready,
        .counters = {{responder.address, "out_of_buffer", "send_rnr_err"},
                     {requester.address, "rnr_nak_retry_err", "rcvd_rnr_err"}},
        .check = std::string{info(Cause::receiver_not_ready).check}};
    const RetransmitCost* waits = requester.costs.find(Cause::receiver_not_ready);
    if (waits != nullptr && waits->time_lost > Duration{})
        diagnosis.what += fmt::format(" Waiting took {}.", cost_of(waits->time_lost, summary));

    const std::uint8_t limit = requester.agreed.rnr_retry_count.value_or(max_retry_count);
    const std::string exceeded = describe(CompletionStatus::rnr_retry_exceeded);
    if (waits == nullptr) {
        diagnosis.what += " The capture lacks the requests, which would show whether it survived.";
    } else if (!requester.loss_remains) {
        diagnosis.what += " The connection survived.";
        diagnosis.status = CompletionStatus::success;
        diagnosis.application = "The application saw only the delay.";
    } else if (requester.has_run_out_of_retries && requester.retries.is_due_to_rnr) {
        diagnosis.what += fmt::format(" It did not survive: CM agreed on an RNR retry count of {}.", limit);
        diagnosis.status = CompletionStatus::rnr_retry_exceeded;
        diagnosis.application = fmt::format("The application sees {}.", exceeded);
    } else {
        diagnosis.what += " The last was not made good when the capture ended.";
        diagnosis.application = fmt::format("If its RNR retries have run out, the application sees {}.", exceeded);
    }
    return diagnosis;
}

Diagnosis diagnose_one_sided(const ConnectionSummary& summary) {
    if (summary.continued_as)
        return {.what = fmt::format("Its peer was found later: see connection {}.", raw(*summary.continued_as))};
    const ConnectionEnd& sender = summary.ends[summary.ends[0].traffic.packets > 0 ? 0 : 1];
    Diagnosis diagnosis{.what = fmt::format("The capture holds only what {} sends.", to_string(sender.address)),
                        .frame = summary.first_frame,
                        .check = "Capture both directions."};
    // Responses show that the peer is alive.
    if (&sender == summary.ends.data()) diagnosis.check += " If this capture covers both, the peer is silent.";
    if (sender.retransmissions + sender.naks.sequence > 0) {
        diagnosis.what += sender.retransmissions > 0
                              ? fmt::format(" It sent {} again.", counted(sender.retransmissions, "packet"))
                              : fmt::format(" It sent {}.", counted(sender.naks.sequence, "sequence NAK"));
    }
    // A sender that goes on and on is being answered.
    const bool may_be_stuck = sender.traffic.messages > 0 && (sender.traffic.messages == 1 || sender.loss_remains);
    const std::string addressing = suspect_addressing(sender.address, sender.traffic.is_self_addressed);
    if (may_be_stuck && !addressing.empty()) {
        diagnosis.what += " " + addressing;
        diagnosis.application =
            fmt::format("If no answer comes, the application sees {}.", describe(CompletionStatus::retry_exceeded));
    }
    return diagnosis;
}

Diagnosis diagnose_incomplete(const ConnectionSummary& summary) {
    Diagnosis diagnosis = name_causes(summary);
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const std::string exceeded = describe(CompletionStatus::retry_exceeded);
    if (requester.is_answered_in_vain) {
        diagnosis.what += "The requester never moved on, so the answers do not reach it, or it drops them.";
        diagnosis.status = CompletionStatus::retry_exceeded;
        diagnosis.application = fmt::format("The application sees {} when the retries run out.", exceeded);
        diagnosis.check =
            "Check the route back to the requester, and the QPN, GID and P_Key that the responder sends to.";
    } else if (requester.has_run_out_of_retries) {
        diagnosis.what += fmt::format("The NAK in frame {} found no retry left: CM agreed on a retry count of {}.",
                                      requester.retries.due.frame, requester.retries.counted);
        diagnosis.status = CompletionStatus::retry_exceeded;
        diagnosis.application = fmt::format("The application sees {}.", exceeded);
    } else if (const auto& overdue = requester.overdue; overdue && overdue->kind == Overdue::Kind::peer_silent) {
        diagnosis.frame = overdue->failed.request.frame;
        diagnosis.what += fmt::format(
            "{} from frame {} on had no answer for {}. Either {} has gone silent and the requester's timer is long or "
            "off, or the capture no longer holds that direction.",
            counted(overdue->requests, "request"), diagnosis.frame, show_time(overdue->wait),
            to_string(summary.ends.at(1 - summary.requester).address));
        diagnosis.check = "Check the link, whether the responder's process still runs, and the mirror.";
    } else if (requester.loss_remains) {
        diagnosis.what += "The last loss was not made good when the capture ended.";
        diagnosis.application = fmt::format("If it never is, the application sees {}.", exceeded);
    } else {
        const FrameNumber delayed = summary.cm ? summary.cm->delayed : 0;
        diagnosis.what += "Set-up had not finished when the capture ended";
        diagnosis.what +=
            delayed != 0 ? fmt::format("; the MRA in frame {} says that the application has yet to answer.", delayed)
                         : ".";
    }
    if (requester.loss_remains) suspect_mtu_before_tap(diagnosis, summary);
    return diagnosis;
}

Diagnosis diagnose_recovered(const ConnectionSummary& summary) {
    Diagnosis diagnosis = name_causes(summary);
    const RetransmitCost* pause = summary.figures.costs.find(Cause::pause);
    const Duration lost = summary.figures.costs.time_lost() - (pause != nullptr ? pause->time_lost : Duration{});
    diagnosis.what +=
        fmt::format("All was made good, with {} sent again{}.", counted(summary.figures.retransmissions, "packet"),
                    lost > Duration{} ? "; that cost " + cost_of(lost, summary) : "");
    for (const ConnectionEnd& end : summary.ends) {
        if (end.recovery_style == RecoveryStyle::selective_repeat)
            diagnosis.what += fmt::format(" {} uses selective repeat: it retransmits only the missing packets.",
                                          to_string(end.address));
    }
    diagnosis.status = CompletionStatus::success;
    diagnosis.application = "The application saw no error.";
    return diagnosis;
}

Diagnosis diagnose_congested(const ConnectionSummary& summary) {
    Diagnosis diagnosis{.what = "Nothing had to be sent again.",
                        .status = CompletionStatus::success,
                        .application = "The application saw only a lower rate."};
    if (const RetransmitCost* pause = summary.figures.costs.find(Cause::pause)) {
        diagnosis.frame = pause->first_frame;
        diagnosis.check = info(Cause::pause).check;
    }
    for (const ConnectionEnd& end : summary.ends) {
        if (end.traffic.cnps == 0) continue;
        diagnosis.frame = end.traffic.first_cnp;
        diagnosis.check = "Look for many senders to one port, and at the switches' ECN thresholds.";
    }
    return diagnosis;
}

std::string describe_set_up(const ConnectionSummary& summary, const CmProgress& cm) {
    if (cm.closed != 0 || cm.established)
        return summary.service == Service::ud ? "The service was resolved; its datagrams are listed apart."
                                              : "CM ran its course, and the capture holds no data.";
    if (cm.accepted != 0)
        return fmt::format("It was accepted in frame {}; the capture holds no RTU and no data.", cm.accepted);
    if (cm.delayed != 0)
        return fmt::format("The MRA in frame {} says that the application has yet to answer.", cm.delayed);
    return "The capture ends before the request is answered.";
}

std::string describe_health(const ConnectionSummary& summary) {
    const auto& [one, other] = summary.ends;
    if (summary.cm && one.traffic.packets + other.traffic.packets == 0) return describe_set_up(summary, *summary.cm);
    if (const std::uint64_t missing = one.missing + other.missing; missing > 0 && summary.service == Service::uc) {
        return fmt::format(
            "The capture lacks {}. UC has no answers, so either the network lost packets and the receiver dropped "
            "their "
            "messages, or the capture missed them.",
            counted(missing, "PSN"));
    }
    std::string text = "Nothing is wrong on the wire; this service has no answers that would show a loss.";
    if (const auto& overdue = one.overdue ? one.overdue : other.overdue) {
        text = fmt::format(
            "No loss, refusal or retry. The request in frame {} has no answer in the {} that follow, and is not sent "
            "again: the capture missed the answer, or the requester has gone or has a long timeout.",
            overdue->failed.request.frame, show_time(overdue->wait));
    } else if (const std::uint64_t waiting = one.awaiting_ack + other.awaiting_ack; waiting > 0) {
        text = fmt::format("No loss, refusal or retry; {} had no answer yet when the capture ended.",
                           counted(waiting, "packet"));
    } else if (summary.is_reliable()) {
        text = summary.cm && summary.cm->was_slow ? "Everything sent was acknowledged."
                                                  : "Everything sent was acknowledged; nothing is wrong on the wire.";
    }
    if (const std::uint64_t overtaken = one.reordering.packets + other.reordering.packets; overtaken > 0) {
        text += fmt::format(" {} came out of order, by up to {}, and drew no NAK: that is reordering, not loss.",
                            counted(overtaken, "packet"),
                            counted(std::max(one.reordering.depth, other.reordering.depth), "PSN"));
    }
    if (summary.coverage < 1) text += fmt::format(" The capture holds {} of its PSNs.", show_share(summary.coverage));
    return text;
}

Diagnosis diagnose_sampled() {
    return {.what =
                "The capture holds only sFlow samples of this connection. Samples cannot show whether its packets "
                "were lost, retransmitted or acknowledged.",
            .check = "Capture all of its packets, on a host or at a switch's mirror port."};
}

Diagnosis diagnose_verdict(const ConnectionSummary& summary) {
    switch (summary.verdict) {
        case Verdict::rejected: return diagnose_rejected(summary);
        case Verdict::refused: return diagnose_refused(summary);
        case Verdict::unanswered: return diagnose_unanswered(summary);
        case Verdict::receiver_not_ready: return diagnose_not_ready(summary);
        case Verdict::one_sided: return diagnose_one_sided(summary);
        case Verdict::inconclusive: return diagnose_sampled();
        case Verdict::incomplete: return diagnose_incomplete(summary);
        case Verdict::recovered: return diagnose_recovered(summary);
        case Verdict::congested: return diagnose_congested(summary);
        case Verdict::healthy: break;
    }
    Diagnosis diagnosis{.what = describe_health(summary)};
    if (summary.cm && summary.cm->was_slow) {
        diagnosis.frame = summary.cm->accepted;
        diagnosis.what += fmt::format(
            " Set-up was slow: the REP in frame {} took a whole CM timeout, so a first one was lost before the capture "
            "point, or the application was slow to accept.",
            diagnosis.frame);
        diagnosis.check = info(Cause::cm_timeout).check;
    }
    return diagnosis;
}

}  // namespace

Diagnosis diagnose(const ConnectionSummary& summary) {
    Diagnosis diagnosis = diagnose_verdict(summary);
    add_congestion(diagnosis, summary);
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
