#include "engine/analysis/root_cause/refusal_causes.hpp"

#include "engine/analysis/cm/cm_rules.hpp"
#include "engine/analysis/root_cause/path_causes.hpp"
#include "engine/analysis/root_cause/stack_causes.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {

constexpr RootCauseKind root_causes::no_listener{
    .id = "no-listener",
    .title = "Nobody listens on the port",
    .explanation =
        "CM rejects the connection with reason 8, invalid service ID, or SIDR says that the service is not supported."};

constexpr RootCauseKind root_causes::stale_connection{
    .id = "stale-connection",
    .title = "The peer still holds an earlier connection",
    .explanation = "CM rejects the connection with reason 10, because the QPN in the REQ is still in use at the peer."};

constexpr RootCauseKind root_causes::access_right{
    .id = "access-right",
    .title = "The memory region or QP does not allow the operation",
    .explanation =
        "A request is refused although its R_Key has worked for another kind of operation. For example, a key that "
        "works for a WRITE and fails for an atomic lacks IBV_ACCESS_REMOTE_ATOMIC."};

constexpr RootCauseKind root_causes::wrong_rkey{
    .id = "wrong-rkey",
    .title = "The R_Key is not valid at the responder",
    .explanation = "A request gets a remote access error, and its R_Key has never worked on the connection."};

constexpr RootCauseKind root_causes::memory_range{
    .id = "memory-range",
    .title = "The request lies outside its memory region",
    .explanation =
        "A request gets a remote access error, although its R_Key has worked for the same kind of operation. Either "
        "its address or length is wrong, or the region has been deregistered or invalidated since."};

constexpr RootCauseKind root_causes::receive_buffer{
    .id = "receive-buffer",
    .title = "The receive buffer is too small or not usable",
    .explanation =
        "A SEND gets a fatal NAK. The buffer that the responder had posted is too small, or its L_Key is wrong."};

constexpr RootCauseKind root_causes::responder_resources{
    .id = "responder-resources",
    .title = "Too many READs and atomics are outstanding",
    .explanation =
        "A READ or atomic gets an invalid request NAK while others are outstanding. The requester's max_rd_atomic is "
        "higher than the responder's max_dest_rd_atomic."};

constexpr RootCauseKind root_causes::wrong_srq{
    .id = "wrong-srq",
    .title = "An XRC request names a wrong SRQ",
    .explanation = "The responder sends NAK 0x64: the SRQ in the XRCETH does not exist, or is in another XRC domain."};

constexpr RootCauseKind root_causes::request_refused{
    .id = "request-refused",
    .title = "The responder refused a request",
    .explanation =
        "The responder sends a fatal NAK, and the capture does not show more of the reason than its syndrome."};

constexpr RootCauseKind root_causes::receive_queue_empty{
    .id = "receive-queue-empty",
    .title = "The responder's receive queue runs empty",
    .explanation = "A SEND, or a WRITE with immediate, gets an RNR NAK, because no receive is posted when it arrives."};

constexpr RootCauseKind root_causes::responder_page_fault{
    .id = "responder-page-fault",
    .title = "The responder waits for memory pages",
    .explanation =
        "A READ, an atomic or a plain WRITE gets an RNR NAK. These take no receive, so the responder is handling a "
        "page fault of an on-demand paging (ODP) region, or lacks another resource."};

namespace {

using Causes = std::vector<RootCause>;

/// Makes the causes for one fatal NAK. Each starts with what was refused.
class Refusal {
public:
    explicit Refusal(const ConnectionSummary& summary) : summary_{summary}, it_{summary, summary.requester} {}

    Causes causes() const {
        const Syndrome syndrome = without_reserved_bit(it_.receiver.naks.fatal_syndrome);
        if (syndrome == Syndrome::invalid_rd_request)
            return {
                cause(root_causes::wrong_srq, Certainty::proven,
                      "The SRQ that the request names does not exist there, or is in another XRC domain.",
                      "Check the SRQ number that {responder} gave to {requester}, and the XRC domain of that SRQ.")};
        if (syndrome == Syndrome::remote_operational_error)
            return {cause(root_causes::receive_buffer, Certainty::likely,
                          "{responder} could not use its receive buffer: the buffer is not registered or, with "
                          "Soft-RoCE, is too small.",
                          "Check the size and L_Key of the receive buffers on {responder}.")};
        if (!summary_.failed || summary_.failed->request.is_cut) return {without_request(syndrome)};
        return syndrome == Syndrome::remote_access_error ? access_error(*summary_.failed)
                                                         : invalid_request(*summary_.failed);
    }

private:
    RootCause cause(const RootCauseKind& kind, Certainty certainty, const std::string& why,
                    std::string_view check) const {
        const QpHosts hosts = summary_.hosts(summary_.requester);
        return {.kind = &kind,
                .certainty = certainty,
                .culprit = it_.receiver.address,
                .frames = {summary_.failed ? summary_.failed->request.frame : 0, it_.receiver.naks.first_fatal},
                .message = name_hosts(why, hosts),
                .check = name_hosts(check, hosts)};
    }

    RootCause without_request(Syndrome syndrome) const {
        if (syndrome == Syndrome::remote_access_error)
            return cause(root_causes::request_refused, Certainty::proven,
                         "{responder} does not accept the R_Key, the address range or the access right of a request "
                         "from {requester}.",
                         check_key);
        return cause(root_causes::request_refused, Certainty::proven,
                     "{responder} finds a request from {requester} invalid. The path MTUs may differ, a receive buffer "
                     "may be too small, or the QP may not allow the operation.",
                     "Compare path_mtu of both QPs, then check the buffers and qp_access_flags on {responder}.");
    }

    Causes access_error(const FailedRequest& failed) const {
        const Request& request = failed.request;
        const OpcodeInfo& opcode = info(request.opcode);
        if (opcode.operation == Operation::send && opcode.has<Ieth>())
            return {cause(root_causes::wrong_rkey, Certainty::likely,
                          "Either {responder} could not invalidate the key that a SEND names, or it could not use its "
                          "receive buffer.",
                          "Check that key, and the L_Key and access flags of the receive buffers on {responder}.")};
        if (opcode.operation == Operation::send)
            return {cause(root_causes::receive_buffer, Certainty::likely,
                          "A SEND names no remote memory, so {responder} could not use its receive buffer.",
                          "Check the L_Key and access flags of the receive buffers on {responder}.")};
        if (!request.has_key() || !failed.key_rights) return {without_request(Syndrome::remote_access_error)};

        const KeyRights& rights = *failed.key_rights;
        const std::string lead = fmt::format("{{responder}} refuses a {} with R_Key {:#x} and address {:#x}.",
                                             to_string(opcode.operation), raw(request.key), request.address);
        constexpr std::string_view check_range =
            "Check the bounds of the memory region on {responder}, and whether the region was deregistered or "
            "invalidated.";
        const bool has_right = (request.is_read() && rights.read) || (opcode.is_atomic() && rights.atomic) ||
                               (!request.is_read() && !opcode.is_atomic() && rights.write);
        if (has_right)
            return {cause(root_causes::memory_range, Certainty::likely,
                          lead + " That R_Key had worked before, so either the address range is wrong, or the memory "
                                 "region no longer exists.",
                          check_range)};
        if (!rights.any())
            return {cause(root_causes::wrong_rkey, Certainty::likely,
                          lead + " That R_Key never worked on this connection in the capture.", check_key),
                    lacking_right(opcode, "The key may also be right.", Certainty::possible)};
        return {lacking_right(opcode,
                              lead + fmt::format(" That R_Key had worked before, for {}.", rights.write  ? "a WRITE"
                                                                                           : rights.read ? "a READ"
                                                                                                         : "an atomic"),
                              Certainty::likely),
                cause(root_causes::memory_range, Certainty::possible,
                      "The address may also lie outside the memory region, or the region may no longer exist.",
                      check_range)};
    }

    RootCause lacking_right(const OpcodeInfo& opcode, const std::string& evidence, Certainty certainty) const {
        const std::string_view right = opcode.is_atomic()                    ? "ATOMIC"
                                       : opcode.operation == Operation::read ? "READ"
                                                                             : "WRITE";
        return cause(root_causes::access_right, certainty,
                     fmt::format("{} The memory region or the QP {} the right for a remote {}.", evidence,
                                 certainty == Certainty::possible ? "may lack" : "probably lacks",
                                 opcode.is_atomic() ? "atomic" : right),
                     fmt::format("On {{responder}}, set IBV_ACCESS_REMOTE_{} in the access flags of the memory region "
                                 "and in qp_access_flags.",
                                 right));
    }

    Causes invalid_rd_atomic(const FailedRequest& failed) const {
        const auto offered = it_.sender.agreed.responder_resources;
        if (offered && failed.depth > *offered) {
            RootCause excess =
                cause(root_causes::responder_resources, Certainty::proven,
                      fmt::format("With the refused request, {} READs and atomics were outstanding, and {{responder}} "
                                  "had allowed {} in CM.",
                                  failed.depth, *offered),
                      "Lower max_rd_atomic on {requester}, or raise the responder resources on {responder}.");
            excess.culprit = it_.sender.address;
            return {excess};
        }
        if (offered && failed.depth > 1)
            return {cause(root_causes::responder_resources, Certainty::likely,
                          fmt::format("{{responder}} refused a request with {} outstanding, although it had allowed {} "
                                      "in CM. The settings of its QP probably differ from its CM message.",
                                      failed.depth - 1, *offered),
                          "On {responder}, compare max_dest_rd_atomic of the QP with the responder resources that are "
                          "given to CM.")};
        constexpr std::string_view check = "Check max_dest_rd_atomic of the QP on {responder}.";
        if (failed.depth > 1)
            return {cause(
                root_causes::responder_resources, Certainty::likely,
                fmt::format("With {} already outstanding, {{responder}} may have had no responder resources left.",
                            failed.depth - 1),
                check)};
        return {lacking_right(info(failed.request.opcode),
                              "{responder} refuses a request while no other is outstanding.", Certainty::likely),
                cause(root_causes::responder_resources, Certainty::possible,
                      "The QP on {responder} may have no responder resources at all.", check)};
    }

    Causes invalid_request(const FailedRequest& failed) const {
        const Request& request = failed.request;
        const OpcodeInfo& opcode = info(request.opcode);
        if (request.is_rd_atomic()) return invalid_rd_atomic(failed);
        if (!opcode.starts_message() && !failed.largest_acknowledged && !failed.follows_others)
            return {cause(
                root_causes::request_refused, Certainty::proven,
                "Either {responder} did not receive the start of the refused message, or the message is larger than "
                "its buffer.",
                "Check the starting PSN and the path MTU of both QPs, and the size of the buffer on {responder}.")};

        Causes causes;
        // A responder checks the size of each packet before it knows how large the message is.
        const bool is_new_size = request.length > failed.largest_acknowledged.value_or(0) &&
                                 (opcode.position == Position::first || request.length > bytes_in(PathMtu::mtu256));
        const bool is_mtu_agreed = summary_.cm && summary_.cm->service;
        if (is_new_size) {
            causes.push_back(
                cause(root_causes::path_mtu_mismatch, is_mtu_agreed ? Certainty::possible : Certainty::likely,
                      fmt::format("{{responder}} refuses a packet with {} bytes of payload. No packet of this size had "
                                  "been accepted before, so the path MTUs of the two QPs {} differ.",
                                  request.length, is_mtu_agreed ? "may" : "probably"),
                      "Compare path_mtu of both QPs ('ibv_devinfo' shows each port's active_mtu)."));
        }
        const Certainty certainty = is_new_size && !is_mtu_agreed ? Certainty::possible : Certainty::likely;
        causes.push_back(
            opcode.operation == Operation::send
                ? cause(root_causes::receive_buffer, certainty,
                        fmt::format("The receive buffer on {{responder}} {} too small for a SEND from {{requester}}.",
                                    certainty == Certainty::likely ? "is probably" : "may be"),
                        "Check the size of the receive buffers on {responder}.")
                : lacking_right(opcode, "{responder} refuses a WRITE as an invalid request.", certainty));
        std::ranges::stable_sort(causes, {}, &RootCause::certainty);
        return causes;
    }

    static constexpr std::string_view check_key =
        "Check that the R_Key comes from the device and protection domain of the QP on {responder}, and check the "
        "memory region's range and access rights.";

    const ConnectionSummary& summary_;
    OneWay it_;
};

}  // namespace

RootCause find_rejection_cause(const ConnectionSummary& summary) {
    const CmProgress& cm = summary.cm.value();
    const Address& rejecter = summary.ends.at(cm.rejecter).address;
    std::string why = "a reason that the capture truncated";
    RootCause cause{.kind = &root_causes::connection_rejected,
                    .certainty = Certainty::proven,
                    .culprit = rejecter,
                    .frames = {cm.first.frame, cm.rejection},
                    .check = "See the log of the rejecting host."};
    if (cm.reason) {
        why = describe(*cm.reason);
        cause.check = rules::advice_for(*cm.reason);
    } else if (cm.sidr_status) {
        why = describe_sidr_status(*cm.sidr_status);
        cause.check = rules::advice_for_sidr;
    }
    cause.message = fmt::format("{} rejected the connection request{} in frame {} with {}.", to_string(rejecter),
                                cm.service ? " for " + describe(*cm.service) : "", cm.rejection, why);

    constexpr std::uint8_t unsupported_service = 1;
    if (cm.reason == RejectReason::invalid_service_id || cm.sidr_status == unsupported_service) {
        cause.kind = &root_causes::no_listener;
    } else if (cm.reason == RejectReason::invalid_gid || cm.reason == RejectReason::invalid_alternate_gid) {
        cause.kind = &root_causes::wrong_gid;
        cause.culprit = summary.ends.at(1 - cm.rejecter).address;
    } else if (cm.reason == RejectReason::consumer && cm.rejecter != 0 && cm.foreign_gid) {
        cause.message += fmt::format(" The REQ names the GID {}, but went to {}. That may be the real reason.",
                                     to_string(cm.foreign_gid->named), to_string(cm.foreign_gid->reached));
        cause.check += " Check the REQ's path, the GID index and any address translation.";
    } else if (cm.reason == RejectReason::stale_connection) {
        cause.kind = &root_causes::stale_connection;
        cause.message += fmt::format(" The rejecting host still holds an earlier connection from the same QPN{}.",
                                     cm.displaced ? fmt::format(" (connection {})", raw(*cm.displaced)) : "");
        if (cm.unanswered_disconnect != 0)
            cause.message +=
                fmt::format(" Its DREQ for that connection, in frame {}, gets no DREP.", cm.unanswered_disconnect);
        cause.check =
            "This is usual after a crash or a power failure. Retry after the earlier connection is closed, or use "
            "another QP.";
    }
    return cause;
}

std::vector<RootCause> find_refusal_causes(const ConnectionSummary& summary) {
    return Refusal{summary}.causes();
}

std::vector<RootCause> find_not_ready_causes(const OneWay& it) {
    const Naks& naks = it.receiver.naks;
    const RetransmitCost* waits = it.sender.costs.find(Cause::receiver_not_ready);
    const RootCause common{.harm = Harm::slowed,
                           .culprit = it.receiver.address,
                           .frames = {naks.first_not_ready},
                           .time_lost = waits != nullptr ? waits->time_lost : Duration{}};
    Causes causes;
    if (const std::uint64_t count = naks.not_ready - naks.not_ready_without_receive; count > 0) {
        RootCause& empty = causes.emplace_back(common);
        empty.kind = &root_causes::receive_queue_empty;
        empty.message =
            fmt::format("{} had no receive posted when a message from {} arrived, and sent {} for {}.", it.to, it.from,
                        counted(count, "RNR NAK"), counted(std::min(count, naks.shortages), "message"));
        empty.check = fmt::format("On {}, post more receives, or post them sooner.", it.to);
        // A wait that is enough at the first try may be longer than it need be.
        if (rnr_wait(naks.not_ready_syndrome) > rnr_wait(rnr_nak(1)) && count < 2 * naks.shortages)
            empty.check += " A smaller min_rnr_timer shortens each wait.";
    }
    if (naks.not_ready_without_receive > 0) {
        RootCause& fault = causes.emplace_back(common);
        fault.kind = &root_causes::responder_page_fault;
        fault.message = fmt::format(
            "{} sent {} for requests from {} that take no receive, so its receive queue is not the cause. It is "
            "probably handling a page fault of an on-demand paging (ODP) region, or it lacks another resource.",
            it.to, counted(naks.not_ready_without_receive, "RNR NAK"), it.from);
        fault.check = fmt::format(
            "On {}, look for page faults with 'rdma statistic mr'. Prefetch the region with ibv_advise_mr, or register "
            "it without IBV_ACCESS_ON_DEMAND.",
            it.to);
        if (2 * naks.not_ready_without_receive > naks.not_ready) std::ranges::reverse(causes);
    }
    return causes;
}

}  // namespace rdmascope
