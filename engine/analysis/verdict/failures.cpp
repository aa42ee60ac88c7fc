#include "engine/analysis/verdict/failures.hpp"

#include <fmt/format.h>

#include "engine/analysis/cm/cm_rules.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

/// With its headers, a larger payload does not fit into a standard Ethernet frame.
constexpr std::uint32_t largest_standard_payload = 1024;

constexpr std::string_view check_addressing = "Check the GID index, and the sender's routes and neighbour table.";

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
        diagnosis.what +=
            fmt::format(" It made {} READs and atomics in flight, and CM had offered {}.", failed.depth, *offered);
        diagnosis.check = "Lower the requester's max_rd_atomic, or raise the responder resources.";
    } else if (request.is_rd_atomic() && offered && failed.depth > 1) {
        diagnosis.what += fmt::format(
            " The responder refused with {} outstanding though it offered {}: its QP probably disagrees with its CM "
            "message.",
            failed.depth - 1, *offered);
        diagnosis.check =
            "Compare max_dest_rd_atomic of the responder's QP with the responder resources that it gives to CM.";
    } else if (request.is_rd_atomic()) {
        diagnosis.what += failed.depth > 1
                              ? fmt::format(" With {} outstanding already, the responder may have had no room for it.",
                                            failed.depth - 1)
                              : " The responder's QP does not allow this operation, or has no responder resources.";
        diagnosis.check = "Check qp_access_flags and max_dest_rd_atomic of the responder's QP.";
    } else if (!opcode.starts_message() && !failed.largest_acknowledged) {
        diagnosis.what += " The responder had not seen its message begin, or the message outgrew its buffer.";
        diagnosis.check = "Check the first PSN and the path MTU of both QPs, and the size of the buffer.";
    } else if (request.length > bytes_in(PathMtu::mtu256) && request.length > failed.largest_acknowledged.value_or(0)) {
        diagnosis.what += fmt::format(" No packet this large had been accepted: the two path MTUs differ{}.",
                                      opcode.operation == Operation::send ? ", or the receive buffer is too small"
                                                                          : ", or the QP does not allow WRITEs");
        diagnosis.check = "Compare path_mtu of both QPs, then check the responder's buffers and qp_access_flags.";
    } else if (opcode.operation == Operation::send) {
        diagnosis.what += " The receive buffer is too small, or the packet does not fit its message.";
        diagnosis.check = "Check the size of the responder's receives.";
    } else {
        diagnosis.what += " The QP does not allow this operation, or the packet does not fit its message.";
        diagnosis.check = "Check qp_access_flags and path_mtu of the responder's QP.";
    }
}

void explain_access_error(Diagnosis& diagnosis, const FailedRequest& failed) {
    const Request& request = failed.request;
    if (info(request.opcode).operation == Operation::send) {
        const bool invalidates = info(request.opcode).has<Ieth>();
        diagnosis.what += invalidates ? " The responder could not invalidate the key that it names, or use its receive."
                                      : " A SEND names no remote memory, so the responder could not use its receive.";
        diagnosis.check = fmt::format("Check {}the L_Key and access flags of the responder's receives.",
                                      invalidates ? "that key, and " : "");
    }
    if (!request.has_key() || request.is_cut) return;
    diagnosis.what += fmt::format(" It names R_Key {:#x} and address {:#x}.", raw(request.key), request.address);
    if (failed.key_worked == true) {
        diagnosis.what += " That R_Key had worked before, so the range or the rights are wrong, or the region is gone.";
        diagnosis.check = "Check the region's bounds and access flags, and whether it was deregistered or invalidated.";
    } else if (failed.key_worked == false) {
        diagnosis.what += " That R_Key never worked on this connection, as far as the capture shows.";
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
        diagnosis.what += " The packet is damaged or malformed, so the responder drops it.";
        diagnosis.check = "See the finding on that frame.";
    } else if (summary.cm && summary.cm->closed != 0) {
        diagnosis.what += fmt::format(" The connection was closed in frame {}.", summary.cm->closed);
        diagnosis.check = "Check why the application disconnects with requests in flight.";
    } else if (!addressing.empty()) {
        diagnosis.what += " " + addressing;
        diagnosis.check = check_addressing;
    } else if (is_large && was_heard) {
        diagnosis.what +=
            " Only smaller packets got through: the path MTU is probably larger than the network carries.";
        diagnosis.check = advise_on_mtu(size);
    } else if (failed.largest_acknowledged) {
        diagnosis.what +=
            " Earlier requests were answered, so the link or the path has died, or the responder's QP was destroyed or "
            "is in error.";
        diagnosis.check = "Check the link, and whether the responder's process still runs.";
    } else if (summary.has_one_direction() && failed.follows_others) {
        diagnosis.what += fmt::format(
            " It did not go back to its earlier requests, so those were answered. Since then the link or the path has "
            "died, or the responder's QP was destroyed or is in error{}.",
            is_large ? "; or the path MTU is larger than the network carries" : "");
        diagnosis.check = "Check the link, and whether the responder's process still runs. Capture both directions.";
    } else {
        diagnosis.what += fmt::format(
            " No request is seen to be answered: the responder's QP is not ready, or has another QPN, PSN or GID; "
            "{}the network "
            "does not deliver the packets; or the answers do not pass the capture point.",
            is_large ? "the path MTU is larger than the network carries; " : "");
        diagnosis.check =
            "Compare what the two sides exchanged at set-up, and check the routes, VLANs and firewall between them.";
    }
}

Diagnosis diagnose_unanswered_cm(const ConnectionSummary& summary, const CmProgress& cm) {
    Diagnosis diagnosis{
        .what = fmt::format("The {} in frame {}{} was sent {} times and never answered.", to_string(cm.unanswered_kind),
                            cm.unanswered, cm.service ? " for " + describe(*cm.service) : "", cm.sends),
        .frame = cm.unanswered,
        .application = "With rdma_cm the application sees RDMA_CM_EVENT_UNREACHABLE when the retries run out."};
    const std::string addressing = suspect_addressing(summary.ends[0].address, cm.is_self_addressed);
    if (cm.unanswered_kind == CmKind::rep) {
        diagnosis.what += " It does not reach the active side, or that has gone, or its RTU is lost.";
        diagnosis.check = "Check the route from the passive side back to the active one.";
    } else if (!addressing.empty()) {
        diagnosis.what += " " + addressing;
        diagnosis.check = check_addressing;
    } else {
        diagnosis.what +=
            " It does not arrive, or its destination is not in the peer's GID table, or the answers do not pass the "
            "capture point.";
        diagnosis.check =
            "Check that the peer has an RDMA device on this address and RoCE version, and the firewall between them.";
    }
    return diagnosis;
}

}  // namespace

std::string describe(CompletionStatus status) {
    return fmt::format("{} (status {})", to_string(status), raw(status));
}

std::string suspect_addressing(const Address& source, bool is_self_addressed) {
    if (is_self_addressed)
        return "Its destination MAC is its source MAC, so the frames are addressed to the sender: neighbour resolution "
               "is wrong.";
    return source.gid().value_or(Gid{}).is_link_local()
               ? "Its source address is link-local: probably the wrong GID index."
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
        " Every retry lacks the same packets, and none from {} with more than {} of payload reaches the capture point: "
        "the path MTU is probably larger than the network before it carries.",
        to_string(sender.address), counted(sender.traffic.largest_payload, "byte"));
    diagnosis.check = advise_on_mtu(full);
    return true;
}

Diagnosis diagnose_rejected(const ConnectionSummary& summary) {
    const CmProgress& cm = summary.cm.value();
    std::string why = "a reason that the capture cut off";
    Diagnosis diagnosis{.frame = cm.rejection,
                        .application = "With rdma_cm the application sees RDMA_CM_EVENT_REJECTED."};
    if (cm.reason) {
        why = describe(*cm.reason);
        diagnosis.application =
            fmt::format("With rdma_cm the application sees RDMA_CM_EVENT_REJECTED, status {}.", raw(*cm.reason));
        diagnosis.check = rules::advice_for(*cm.reason);
    } else if (cm.sidr_status) {
        why = describe_sidr_status(*cm.sidr_status);
        diagnosis.application = "With rdma_cm the application sees RDMA_CM_EVENT_UNREACHABLE.";
        diagnosis.check = rules::advice_for_sidr;
    }
    diagnosis.what =
        fmt::format("{} rejected the attempt{} in frame {} with {}.", to_string(summary.ends.at(cm.rejecter).address),
                    cm.service ? " for " + describe(*cm.service) : "", cm.rejection, why);
    if (cm.reason == RejectReason::consumer && cm.rejecter != 0 && cm.foreign_gid) {
        diagnosis.what += fmt::format(" The REQ names the GID {}, but went to {}, which may be the real reason.",
                                      to_string(cm.foreign_gid->named), to_string(cm.foreign_gid->reached));
        diagnosis.check += " Check the REQ's path, the GID index and any address translation.";
    }
    if (cm.reason != RejectReason::stale_connection) return diagnosis;

    diagnosis.what += fmt::format(" The target still holds the earlier QP with this number{}.",
                                  cm.displaced ? fmt::format(", that of connection {}", raw(*cm.displaced)) : "");
    if (cm.unanswered_disconnect != 0)
        diagnosis.what += fmt::format(" Its DREQ for that one, in frame {}, gets no DREP.", cm.unanswered_disconnect);
    diagnosis.check =
        "That is usual after a crash or a power cut: retry once the target has closed it, or with another QP.";
    return diagnosis;
}

Diagnosis diagnose_refused(const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const ConnectionEnd& responder = summary.ends.at(1 - summary.requester);
    const Naks& naks = responder.naks;
    const CompletionStatus status = status_for(naks.fatal_syndrome);
    Diagnosis diagnosis{
        .what = fmt::format("{} answered {} with {} in frame {}.", to_string(responder.address),
                            summary.failed ? "the " + name_of(summary.failed->request) : "a request",
                            to_string(naks.fatal_syndrome), naks.first_fatal),
        .frame = naks.first_fatal,
        .status = status,
        .application = fmt::format("The application sees {}, and the rest of its work is flushed.", describe(status)),
        .check = "See the responder's log and asynchronous events."};

    if (!summary.failed) {
        diagnosis.what += summary.has_one_direction()
                              ? " The capture holds only that direction, and so not the request."
                              : " The capture lacks that request.";
    }
    if (status == CompletionStatus::remote_access_error) {
        diagnosis.check =
            "Check that the R_Key comes from the responder's device and protection domain, and the region's range and "
            "rights.";
        diagnosis.counters = {{requester.address, "req_remote_access_errors"},
                              {responder.address, "resp_remote_access_errors"}};
        if (summary.failed) explain_access_error(diagnosis, *summary.failed);
    } else if (summary.failed && summary.failed->request.is_malformed) {
        diagnosis.what += " That packet is malformed.";
        diagnosis.check = "See the finding on that frame.";
    } else if (status == CompletionStatus::remote_operation_error) {
        diagnosis.what +=
            " The responder could not use its receive: the buffer is not registered or, under Soft-RoCE, too small.";
        diagnosis.check = "Check the size and L_Key of the responder's receives.";
    } else if (summary.failed) {
        explain_invalid_request(diagnosis, summary, *summary.failed);
    } else if (status == CompletionStatus::remote_invalid_request) {
        diagnosis.what +=
            " The path MTUs may differ, a receive may be too small, or the QP may not allow the operation.";
        diagnosis.check = "Compare path_mtu of both QPs, then check the responder's buffers and qp_access_flags.";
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
            .application = "Its sender sees a timeout.",
            .check = "See the finding on that frame."};
    }
    const FailedRequest& failed = *summary.failed;
    Diagnosis diagnosis{
        .what = fmt::format("The {} was sent {} and never answered.", name_of(failed.request), times(failed.sends)),
        .frame = failed.request.frame,
        .status = CompletionStatus::retry_exceeded,
        .application = fmt::format("The application sees {} when the retries run out.",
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
            " No retry comes in the {} that follow{}: the requester has given up, unless the capture missed the "
            "answer.",
            show_time(requester.overdue->wait), terms);
    }
    if (summary.has_one_direction()) {
        diagnosis.what =
            fmt::format("The {} was sent {}, and nothing new follows. The capture holds only what {} sends{}.",
                        name_of(failed.request), times(failed.sends), to_string(requester.address),
                        failed.sends <= max_retry_count ? ", so the last try may have succeeded" : "");
    }
    if (requester.retries.counted > max_retry_count &&
        requester.agreed.retry_count.value_or(max_retry_count) == max_retry_count) {
        diagnosis.status.reset();
        diagnosis.application = fmt::format(
            "That is more than 7 retries: under Soft-RoCE, which never gives up, the application waits without a "
            "completion. Other stacks end with {}.",
            describe(CompletionStatus::retry_exceeded));
    }
    if (!suspect_mtu_before_tap(diagnosis, summary)) explain_silence(diagnosis, summary, failed);
    return diagnosis;
}

}  // namespace rdmascope
