#include "engine/analysis/verdict/failures.hpp"

#include <fmt/format.h>

#include "engine/analysis/cm/cm_rules.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

/// With its headers, a larger payload does not fit into a standard Ethernet frame.
constexpr std::uint32_t largest_standard_payload = 1024;

constexpr std::string_view check_addressing = "Check the GID index, the routes and the neighbour table on {requester}.";

/// Such as "the 64-byte READ in frame 7 (PSN 1000)".
std::string name_of(const Request& request) {
    const OpcodeInfo& opcode = info(request.opcode);
    const bool has_size = request.is_read() || (!request.is_rd_atomic() && !request.is_cut);
    return fmt::format("{}{}{} in frame {} (PSN {})", has_size ? fmt::format("{}-byte ", request.length) : "",
                       opcode.operation == Operation::unknown ? "request" : to_string(opcode.operation),
                       opcode.position == Position::only ? "" : " packet", request.frame, request.wire_psn.value());
}

std::string advise_on_mtu(std::uint32_t payload) {
    constexpr std::uint32_t max_headers = 96;
    return fmt::format("Raise the MTU of every port on the path to {} or more, or lower the QPs' path MTU.",
                       payload + max_headers);
}

void explain_invalid_request(Diagnosis& diagnosis, const ConnectionSummary& summary, const FailedRequest& failed) {
    const Request& request = failed.request;
    const OpcodeInfo& opcode = info(request.opcode);
    const auto offered = summary.ends.at(summary.requester).agreed.responder_resources;
    if (request.is_rd_atomic() && offered && failed.depth > *offered) {
        diagnosis.what += fmt::format(
            " With this request, {} READs and atomics were outstanding, and {{responder}} had allowed {} in CM.",
            failed.depth, *offered);
        diagnosis.check = "Lower max_rd_atomic on {requester}, or raise the responder resources on {responder}.";
    } else if (request.is_rd_atomic() && offered && failed.depth > 1) {
        diagnosis.what += fmt::format(
            " {{responder}} refused the request with {} outstanding, although it had allowed {} in CM. The settings of "
            "its QP probably differ from its CM message.",
            failed.depth - 1, *offered);
        diagnosis.check =
            "On {responder}, compare max_dest_rd_atomic of the QP with the responder resources that are given to CM.";
    } else if (request.is_rd_atomic()) {
        diagnosis.what +=
            failed.depth > 1
                ? fmt::format(" With {} already outstanding, {{responder}} may have had no responder resources left.",
                              failed.depth - 1)
                : " The QP on {responder} does not allow this operation, or has no responder resources.";
        diagnosis.check = "Check qp_access_flags and max_dest_rd_atomic of the QP on {responder}.";
    } else if (!opcode.starts_message() && !failed.largest_acknowledged) {
        diagnosis.what +=
            " Either {responder} did not receive the start of this message, or the message is larger than its buffer.";
        diagnosis.check =
            "Check the starting PSN and the path MTU of both QPs, and the size of the buffer on {responder}.";
    } else if (request.length > bytes_in(PathMtu::mtu256) && request.length > failed.largest_acknowledged.value_or(0)) {
        diagnosis.what += fmt::format(
            " No packet of this size had been accepted before. Either the path MTUs of the two QPs differ{}.",
            opcode.operation == Operation::send ? ", or the receive buffer is too small"
                                                : ", or the QP does not allow WRITEs");
        diagnosis.check = "Compare path_mtu of both QPs, then check the buffers and qp_access_flags on {responder}.";
    } else if (opcode.operation == Operation::send) {
        diagnosis.what +=
            " Either the receive buffer is too small, or the packet's opcode or length is wrong for its message.";
        diagnosis.check = "Check the size of the receive buffers on {responder}.";
    } else {
        diagnosis.what +=
            " Either the QP does not allow this operation, or the packet's opcode or length is wrong for its message.";
        diagnosis.check = "Check qp_access_flags and path_mtu of the QP on {responder}.";
    }
}

void explain_access_error(Diagnosis& diagnosis, const FailedRequest& failed) {
    const Request& request = failed.request;
    if (info(request.opcode).operation == Operation::send) {
        const bool invalidates = info(request.opcode).has<Ieth>();
        diagnosis.what += invalidates
                              ? " Either {responder} could not invalidate the key that the SEND names, or it could not "
                                "use its receive buffer."
                              : " A SEND names no remote memory, so {responder} could not use its receive buffer.";
        diagnosis.check = fmt::format("Check {}the L_Key and access flags of the receive buffers on {{responder}}.",
                                      invalidates ? "that key, and " : "");
    }
    if (!request.has_key() || request.is_cut) return;
    diagnosis.what += fmt::format(" The request has R_Key {:#x} and address {:#x}.", raw(request.key), request.address);
    if (failed.key_worked == true) {
        diagnosis.what +=
            " That R_Key had worked before, so either the address range or the access rights are wrong, or the memory "
            "region no longer exists.";
        diagnosis.check =
            "Check the bounds and access flags of the memory region on {responder}, and whether the region was "
            "deregistered or invalidated.";
    } else if (failed.key_worked == false) {
        diagnosis.what += " That R_Key never worked on this connection in the capture.";
    }
}

void explain_silence(Diagnosis& diagnosis, const ConnectionSummary& summary, const FailedRequest& failed) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const Request& request = failed.request;
    const bool was_heard = failed.largest_acknowledged || (summary.cm && summary.cm->accepted != 0);
    const std::string addressing =
        was_heard ? "" : suspect_addressing(requester.address, requester.traffic.is_self_addressed);
    const std::uint32_t size = std::min(request.length, bytes_in(summary.path_mtu.value_or(PathMtu::mtu4096)));
    const bool is_large = size > largest_standard_payload && size > failed.largest_acknowledged.value_or(0);

    if (request.is_faulty()) {
        diagnosis.what += " The packet is damaged or malformed, so {responder} drops it.";
        diagnosis.check = "See the finding on that frame.";
    } else if (summary.cm && summary.cm->closed != 0) {
        diagnosis.what += fmt::format(" The connection was closed in frame {}.", summary.cm->closed);
        diagnosis.check = "Check why the application disconnects while requests are outstanding.";
    } else if (!addressing.empty()) {
        diagnosis.what += " " + addressing;
        diagnosis.check = check_addressing;
    } else if (is_large && was_heard) {
        diagnosis.what +=
            " Only smaller packets were delivered, so the path MTU is probably larger than the network's MTU allows.";
        diagnosis.check = advise_on_mtu(size);
    } else if (failed.largest_acknowledged) {
        diagnosis.what +=
            " Earlier requests got responses. Since then, either the link or the path has gone down, or the QP on "
            "{responder} was destroyed or is in the error state.";
        diagnosis.check = "Check the link, and whether the process on {responder} still runs.";
    } else if (summary.has_one_direction() && failed.follows_others) {
        diagnosis.what += fmt::format(
            " {{requester}} did not retransmit its earlier requests, so those got responses. Since then, either the "
            "link or the path has gone down, or the QP on {{responder}} was destroyed or is in the error state.{}",
            is_large ? " It is also possible that the path MTU is larger than the network's MTU allows." : "");
        diagnosis.check = "Check the link, and whether the process on {responder} still runs. Capture both directions.";
    } else {
        diagnosis.what += fmt::format(
            " No request gets a response in the capture. The possible causes are: the QP on {{responder}} is not "
            "ready, or has another QPN, PSN or GID; {}the network does not deliver the packets; or the responses do "
            "not pass the capture point.",
            is_large ? "the path MTU is larger than the network's MTU allows; " : "");
        diagnosis.check =
            "Compare the parameters that the two hosts exchanged at set-up, and check the routes, VLANs and firewall "
            "between them.";
    }
}

Diagnosis diagnose_unanswered_cm(const ConnectionSummary& summary, const CmProgress& cm) {
    Diagnosis diagnosis{
        .what = fmt::format("The {} in frame {}{} was sent {} times and got no reply.", to_string(cm.unanswered_kind),
                            cm.unanswered, cm.service ? " for " + describe(*cm.service) : "", cm.sends),
        .frame = cm.unanswered,
        .application = "With rdma_cm, the application gets RDMA_CM_EVENT_UNREACHABLE when the retries are exhausted."};
    const std::string addressing = suspect_addressing(summary.ends[0].address, cm.is_self_addressed);
    if (cm.unanswered_kind == CmKind::rep) {
        diagnosis.what += " Either the REP does not reach {requester}, or that host has stopped, or its RTU is lost.";
        diagnosis.check = "Check the route from {responder} back to {requester}.";
    } else if (!addressing.empty()) {
        diagnosis.what += " " + addressing;
        diagnosis.check = check_addressing;
    } else {
        diagnosis.what +=
            " Either the request does not reach {responder}, or its destination is not in the GID table of that host, "
            "or the replies do not pass the capture point.";
        diagnosis.check =
            "Check that {responder} has an RDMA device with this address and RoCE version, and check the firewall "
            "between the two hosts.";
    }
    diagnosis.name_hosts(summary.hosts(0));  // the active side counts as the requester
    return diagnosis;
}

}  // namespace

std::string describe(CompletionStatus status) {
    return fmt::format("{} (status {})", to_string(status), raw(status));
}

std::string suspect_addressing(const Address& source, bool is_self_addressed) {
    if (is_self_addressed)
        return "The destination MAC is the source MAC, so the frames are addressed to the sender: neighbour resolution "
               "is wrong.";
    return source.gid().value_or(Gid{}).is_link_local()
               ? "The source address is link-local, so the sender probably uses the wrong GID index."
               : "";
}

bool suspect_mtu_before_tap(Diagnosis& diagnosis, const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const ConnectionEnd& responder = summary.ends.at(1 - summary.requester);
    const RetransmitCost* lost_data = requester.costs.find(Cause::response_lost_before_tap);
    const bool lacks_responses = lost_data != nullptr && lost_data->is_implied_nak && lost_data->count > 1;
    if (!requester.retries_lack_their_start && !lacks_responses) return false;

    const ConnectionEnd& sender = requester.retries_lack_their_start ? requester : responder;
    const std::uint32_t full = bytes_in(summary.path_mtu.value_or(PathMtu::mtu4096));
    if (sender.traffic.has_full_packet || sender.traffic.largest_payload >= full) return false;
    diagnosis.what += fmt::format(
        " Every retry lacks the same packets, and no packet from {} with more than {} of payload reaches the capture "
        "point. The path MTU is probably larger than the network before the capture point allows.",
        to_string(sender.address), counted(sender.traffic.largest_payload, "byte"));
    diagnosis.check = advise_on_mtu(full);
    return true;
}

Diagnosis diagnose_rejected(const ConnectionSummary& summary) {
    const CmProgress& cm = summary.cm.value();
    std::string why = "a reason that the capture truncated";
    Diagnosis diagnosis{.frame = cm.rejection,
                        .application = "With rdma_cm, the application gets RDMA_CM_EVENT_REJECTED."};
    if (cm.reason) {
        why = describe(*cm.reason);
        diagnosis.application =
            fmt::format("With rdma_cm, the application gets RDMA_CM_EVENT_REJECTED, status {}.", raw(*cm.reason));
        diagnosis.check = rules::advice_for(*cm.reason);
    } else if (cm.sidr_status) {
        why = describe_sidr_status(*cm.sidr_status);
        diagnosis.application = "With rdma_cm, the application gets RDMA_CM_EVENT_UNREACHABLE.";
        diagnosis.check = rules::advice_for_sidr;
    }
    diagnosis.what = fmt::format("{} rejected the connection request{} in frame {} with {}.",
                                 to_string(summary.ends.at(cm.rejecter).address),
                                 cm.service ? " for " + describe(*cm.service) : "", cm.rejection, why);
    if (cm.reason == RejectReason::consumer && cm.rejecter != 0 && cm.foreign_gid) {
        diagnosis.what += fmt::format(" The REQ names the GID {}, but went to {}. That may be the real reason.",
                                      to_string(cm.foreign_gid->named), to_string(cm.foreign_gid->reached));
        diagnosis.check += " Check the REQ's path, the GID index and any address translation.";
    }
    if (cm.reason != RejectReason::stale_connection) return diagnosis;

    diagnosis.what += fmt::format(" The rejecting host still holds an earlier connection from the same QPN{}.",
                                  cm.displaced ? fmt::format(" (connection {})", raw(*cm.displaced)) : "");
    if (cm.unanswered_disconnect != 0)
        diagnosis.what +=
            fmt::format(" Its DREQ for that connection, in frame {}, gets no DREP.", cm.unanswered_disconnect);
    diagnosis.check =
        "This is usual after a crash or a power failure. Retry after the earlier connection is closed, or use another "
        "QP.";
    return diagnosis;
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
                                   describe(status)),
        .check = "Check the log and the asynchronous events on {responder}."};

    if (!summary.failed) {
        diagnosis.what += summary.has_one_direction()
                              ? " The capture holds only that direction, so it lacks the request."
                              : " The capture lacks that request.";
    }
    if (status == CompletionStatus::remote_access_error) {
        diagnosis.check =
            "Check that the R_Key comes from the device and protection domain of the QP on {responder}, and check the "
            "memory region's range and access rights.";
        diagnosis.counters = {{requester.address, "req_remote_access_errors"},
                              {responder.address, "resp_remote_access_errors"}};
        if (summary.failed) explain_access_error(diagnosis, *summary.failed);
    } else if (summary.failed && summary.failed->request.is_malformed) {
        diagnosis.what += " That packet is malformed.";
        diagnosis.check = "See the finding on that frame.";
    } else if (status == CompletionStatus::remote_operation_error) {
        diagnosis.what +=
            " {responder} could not use its receive buffer: the buffer is not registered or, with Soft-RoCE, is too "
            "small.";
        diagnosis.check = "Check the size and L_Key of the receive buffers on {responder}.";
    } else if (summary.failed) {
        explain_invalid_request(diagnosis, summary, *summary.failed);
    } else if (status == CompletionStatus::remote_invalid_request) {
        diagnosis.what +=
            " The path MTUs may differ, a receive buffer may be too small, or the QP may not allow the operation.";
        diagnosis.check = "Compare path_mtu of both QPs, then check the buffers and qp_access_flags on {responder}.";
    }
    if (diagnosis.counters.empty()) {
        const bool is_invalid = status == CompletionStatus::remote_invalid_request;
        diagnosis.counters = {{requester.address, is_invalid ? "req_remote_invalid_request" : "req_cqe_error"}};
    }
    return diagnosis;
}

Diagnosis diagnose_unanswered(const ConnectionSummary& summary) {
    if (!summary.failed && summary.cm) return diagnose_unanswered_cm(summary, *summary.cm);
    if (!summary.failed) {
        return {
            .what = fmt::format("The MAD in frame {} timed out without a complete response.", summary.unanswered_mad),
            .frame = summary.unanswered_mad,
            .application = "The sender of the MAD gets a timeout.",
            .check = "See the finding on that frame."};
    }
    const FailedRequest& failed = *summary.failed;
    Diagnosis diagnosis{
        .what = fmt::format("The {} was sent {} and got no response.", name_of(failed.request), times(failed.sends)),
        .frame = failed.request.frame,
        .status = CompletionStatus::retry_exceeded,
        .application = fmt::format("The application on {{requester}} gets {} when the retries are exhausted.",
                                   describe(CompletionStatus::retry_exceeded)),
        .counters = {{summary.ends.at(summary.requester).address, "local_ack_timeout_err", "completer_retry_err"}}};
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    if (requester.overdue) {
        const CmQpParams& agreed = requester.agreed;
        const std::string terms = agreed.ack_timeout.value_or(0) != 0
                                      ? fmt::format(", and CM agreed on a timeout of {} and a retry count of {}",
                                                    show_time(timeout_of(agreed.ack_timeout.value_or(0))),
                                                    agreed.retry_count.value_or(max_retry_count))
                                      : "";
        diagnosis.what += fmt::format(
            " No retry follows in the next {}{}. So {{requester}} has given up, unless the capture missed the "
            "response.",
            show_time(requester.overdue->wait), terms);
    }
    if (summary.has_one_direction()) {
        diagnosis.what =
            fmt::format("The {} was sent {}, and no new request follows. The capture holds only the packets from {}{}.",
                        name_of(failed.request), times(failed.sends), to_string(requester.address),
                        failed.sends <= max_retry_count ? ", so the last retry may have succeeded" : "");
    }
    if (requester.retries.counted > max_retry_count &&
        requester.agreed.retry_count.value_or(max_retry_count) == max_retry_count) {
        diagnosis.status.reset();
        diagnosis.application = fmt::format(
            "That is more than 7 retries. Soft-RoCE never gives up, so with it the application waits without a "
            "completion. Other stacks fail with {}.",
            describe(CompletionStatus::retry_exceeded));
    }
    if (!suspect_mtu_before_tap(diagnosis, summary)) explain_silence(diagnosis, summary, failed);
    return diagnosis;
}

}  // namespace rdmascope
