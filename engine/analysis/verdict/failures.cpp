#include "engine/analysis/verdict/failures.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

/// Such as "the 64-byte READ in frame 7 (PSN 1000)".
std::string name_of(const Request& request) {
    const OpcodeInfo& opcode = info(request.opcode);
    const bool has_size = request.is_read() || (!request.is_rd_atomic() && !request.is_cut);
    return fmt::format("{}{}{} in frame {} (PSN {})", has_size ? fmt::format("{}-byte ", request.length) : "",
                       opcode.operation == Operation::unknown ? "request" : to_string(opcode.operation),
                       opcode.position == Position::only ? "" : " packet", request.frame, request.wire_psn.value());
}

Diagnosis diagnose_unanswered_cm(const CmProgress& cm) {
    return {
        .what = fmt::format("The {} in frame {}{} was sent {} times and got no reply.", to_string(cm.unanswered_kind),
                            cm.unanswered, cm.service ? " for " + describe(*cm.service) : "", cm.sends),
        .frame = cm.unanswered,
        .application = "With rdma_cm, the application gets RDMA_CM_EVENT_UNREACHABLE when the retries are exhausted."};
}

std::string describe_silence(const ConnectionSummary& summary, const FailedRequest& failed) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    if (requester.is_answered_in_vain)
        return fmt::format("PSN {} was sent {}, with the first retry in frame {}.", failed.request.wire_psn.value(),
                           times(failed.sends), failed.request.frame);
    if (summary.has_one_direction())
        return fmt::format(
            "The {} was sent {}, and no new request follows. The capture holds only the packets from {}{}.",
            name_of(failed.request), times(failed.sends), to_string(requester.address),
            failed.sends <= max_retry_count ? ", so the last retry may have succeeded" : "");

    std::string text =
        fmt::format("The {} was sent {} and got no response.", name_of(failed.request), times(failed.sends));
    if (requester.overdue) {
        const CmQpParams& agreed = requester.agreed;
        text += fmt::format(
            " No retry follows in the next {}{}. So {{requester}} has given up, unless the capture missed the "
            "response.",
            show_time(requester.overdue->wait),
            agreed.retry_count ? fmt::format(", and CM agreed on a retry count of {}", *agreed.retry_count) : "");
    }
    if (const auto& cm = summary.cm;
        cm && cm->closed > requester.history.first_retry.frame && cm->closer == summary.requester)
        text += fmt::format(" The disconnect in frame {} is an effect of this failure.", cm->closed);
    return text;
}

}  // namespace

std::string describe(CompletionStatus status) {
    return fmt::format("{} (status {})", to_string(status), raw(status));
}

Diagnosis diagnose_rejected(const ConnectionSummary& summary) {
    const CmProgress& cm = summary.cm.value();
    const std::string status = cm.reason ? fmt::format(", status {}", raw(*cm.reason)) : "";
    return {.frame = cm.rejection,
            .application = fmt::format("With rdma_cm, the application gets RDMA_CM_EVENT_{}{}.",
                                       cm.sidr_status ? "UNREACHABLE" : "REJECTED", status)};
}

Diagnosis diagnose_refused(const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const ConnectionEnd& responder = summary.ends.at(1 - summary.requester);
    const Naks& naks = responder.naks;
    const CompletionStatus status = status_for(naks.fatal_syndrome);
    Diagnosis diagnosis{
        .what = fmt::format("{} refused {} with {} in frame {}.", to_string(responder.address),
                            summary.failed ? "the " + name_of(summary.failed->request) : "a request",
                            to_string(naks.fatal_syndrome), naks.first_fatal),
        .frame = naks.first_fatal,
        .status = status,
        .application = fmt::format("The application on {{requester}} gets {}, and its other work requests are flushed.",
                                   describe(status))};
    if (!summary.failed) {
        diagnosis.what += summary.has_one_direction()
                              ? " The capture holds only that direction, so it lacks the request."
                              : " The capture lacks that request.";
    }
    if (status == CompletionStatus::remote_access_error) {
        diagnosis.counters = {{requester.address, "req_remote_access_errors"},
                              {responder.address, "resp_remote_access_errors"}};
    } else {
        const bool is_invalid = status == CompletionStatus::remote_invalid_request;
        diagnosis.counters = {{requester.address, is_invalid ? "req_remote_invalid_request" : "req_cqe_error"}};
    }
    return diagnosis;
}

Diagnosis diagnose_unanswered(const ConnectionSummary& summary) {
    if (!summary.failed && summary.cm) return diagnose_unanswered_cm(*summary.cm);
    if (!summary.failed)
        return {.frame = summary.unanswered_mad, .application = "The sender of the MAD gets a timeout."};

    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const std::string exceeded = describe(CompletionStatus::retry_exceeded);
    Diagnosis diagnosis{.what = describe_silence(summary, *summary.failed),
                        .frame = summary.failed->request.frame,
                        .status = CompletionStatus::retry_exceeded,
                        .application = fmt::format(
                            "The application on {{requester}} gets {} when the retries are exhausted.", exceeded),
                        .counters = {{requester.address, "local_ack_timeout_err", "completer_retry_err"}}};
    if (requester.is_answered_in_vain)
        diagnosis.counters.push_back(
            {summary.ends.at(1 - summary.requester).address, "duplicate_request", "duplicate_request"});
    if (summary.failed->sends <= max_retry_count + 1U) return diagnosis;

    if (requester.retries.has_growing_timer()) {
        diagnosis.application = fmt::format(
            "More than 7 retries with a growing timeout are the adaptive retransmission of NVIDIA's NICs, which limits "
            "their total time. Then the application on {{requester}} gets {}.",
            exceeded);
        diagnosis.counters = {{requester.address, "roce_adp_retrans"},
                              {requester.address, "req_transport_retries_exceeded"}};
    } else if (requester.retries.counted > max_retry_count &&
               requester.agreed.retry_count.value_or(max_retry_count) == max_retry_count) {
        diagnosis.status.reset();
        diagnosis.application = fmt::format(
            "That is more than 7 retries. Soft-RoCE never gives up, so with it the application waits without a "
            "completion. Other stacks fail with {}.",
            exceeded);
    }
    return diagnosis;
}

Diagnosis diagnose_faulty(const ConnectionSummary& summary) {
    const Finding& finding = summary.violation.value().finding;
    return {.frame = finding.frame, .application = finding.rule->blame == Blame::packet ? outcome_of(finding) : ""};
}

}  // namespace rdmascope
