#include "engine/analysis/cm/cm_rules.hpp"

#include "engine/analysis/events/wording.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope::rules {
namespace {

struct Advice {
    std::int64_t first_reason;
    std::int64_t last_reason;
    std::string_view text;
};

constexpr auto advice = std::to_array<Advice>({
    {1, 3, "Check the rejecting host's QP and memory limits."},
    {4, 4, "The rejecting host timed out. Check for lost CM messages, or an application that is slow to accept."},
    {5, 5, "The rejecting host does not support the request. Compare the settings of both sides."},
    {6, 7,
     "The rejecting host does not know this connection attempt. Either the attempt timed out there, or that host "
     "restarted."},
    {8, 8, "Check that the server runs, and listens on this port and address."},
    {9, 9, "Check that both sides use the same QP type."},
    {10, 10,
     "The rejecting host still holds an earlier connection from this QP, which is usual after a crash. Retry after it "
     "has closed that connection."},
    {11, 11, "The RD channel that the REQ names is not set up."},
    {12, 12,
     "The REQ's path names a GID that the rejecting port does not have. Check the GID index, the RoCE version and any "
     "address translation."},
    {13, 17, "The rejecting port does not accept the REQ's path. Check the path record."},
    {18, 23,
     "The rejecting host does not accept the alternate path. Correct that path or omit it. Linux on RoCE accepts no "
     "alternate path."},
    {24, 25, "The service is on another port. Connect to the port that the REJ's additional information names."},
    {26, 26, "Lower the path MTU to one that both ports support."},
    {27, 27, "Lower the initiator depth, or raise the responder resources."},
    {28, 28, "The application rejected the connection. Look for its reason in the REJ's private data and in its log."},
    {29, 29, "Change the RNR retry count."},
    {30, 30, "The active side used a communication ID that is still in use."},
    {31, 31, "The CM class version must be 2."},
    {32, 33, "Check the path's flow label."},
    {34, 34, "Check that both ports are members of the partition."},
    {35, 35, "Check the enhanced connection establishment (ECE) options of both sides."},
});

std::string describe_rejection(const Finding& finding) {
    const std::string attempt =
        fill(finding.related != 0 ? "The connection request in frame {related}" : "A connection request", finding);
    if (finding.subject == by_sidr) {
        return fmt::format("{} was rejected by a SIDR_REP with {}. {}", attempt,
                           describe_sidr_status(static_cast<std::uint8_t>(finding.seen.value_or(0))), advice_for_sidr);
    }
    if (!finding.seen) return attempt + " was rejected. The capture truncated the REJ before the reason.";
    const auto reason = static_cast<RejectReason>(*finding.seen);
    return fmt::format("{} was rejected with {}. {}", attempt, describe(reason), advice_for(reason));
}

}  // namespace

std::string_view advice_for(RejectReason reason) {
    const auto found = std::ranges::find_if(
        advice, [&](const Advice& it) { return raw(reason) >= it.first_reason && raw(reason) <= it.last_reason; });
    return found != advice.end() ? found->text : "See the log of the rejecting host.";
}

constexpr Rule cm_rejected{
    .id = "cm-rejected",
    .severity = Severity::error,
    .title = "Connection rejected",
    .explanation =
        "One side answered a connection request with a REJ, or a SIDR_REQ with an error status. The finding names the "
        "reason and what to check. Common reasons are 8 (nobody listens on the port), 10 (stale connection), 12 "
        "(invalid GID) and 28 (rejected by the application).",
    .consequence =
        "The connection attempt has failed. With rdma_cm, the rejected application gets RDMA_CM_EVENT_REJECTED.",
    .describe = describe_rejection,
    .blame = Blame::nobody,
    .seen_is_a_code = true};

constexpr Rule cm_reject_reason{
    .id = "cm-reject-reason",
    .severity = Severity::warning,
    .title = "Wrong reject reason for an invalid GID",
    .explanation =
        "If the primary or alternate path of a REQ names a GID that the receiver does not have, the reject reason "
        "should be 12 or 18. Reason 28 says that the application rejected the connection. The capture shows only the "
        "address that the REQ was sent to. If that host has the other GID too, reason 28 may be correct.",
    .consequence = "The active side tries another path only if it gets the exact reason.",
    .describe = [](const Finding& f) {
        const ForeignGid gid = f.gid.value();
        return fmt::format(
            "The {} path of the REQ in frame {} names the GID {}, but the REQ went to {}. The reason is {}; expected "
            "{}.",
            gid.is_alternate ? "alternate" : "primary", f.related, to_string(gid.named), to_string(gid.reached),
            f.seen.value_or(0), describe(static_cast<RejectReason>(f.expected.value_or(0))));
    }};

constexpr Rule cm_resent{.id = "cm-resent",
                         .severity = Severity::warning,
                         .title = "A CM message timed out",
                         .explanation =
                             "A REQ, REP, SIDR_REQ or LAP was retransmitted. Either the message or its reply was lost, "
                             "or the application was slow to accept. Linux on RoCE never replies to a LAP. Each "
                             "message is reported once, however often it is retransmitted.",
                         .consequence = "Each retry costs one CM response timeout, which is over 4 s with rdma_cm.",
                         .describe = [](const Finding& f) {
                             return fmt::format(
                                 "The {} in frame {} is retransmitted after {}; expected a reply before then.",
                                 f.subject, f.related, show_time(Duration{f.seen.value_or(0)}));
                         }};

constexpr Rule cm_slow{
    .id = "cm-slow",
    .severity = Severity::note,
    .title = "Slow REP",
    .explanation =
        "The REP comes at least one second after the REQ, and about as late as the REQ's CM response timeout, or "
        "later. The capture holds no retransmission and no MRA.",
    .consequence = "Either an earlier REP was lost before the capture point, or the application was slow to accept.",
    .describe = [](const Finding& f) {
        return fmt::format("This REP comes {} after the REQ in frame {}.", show_time(Duration{f.seen.value_or(0)}),
                           f.related);
    }};

constexpr Rule cm_disconnect_unanswered{
    .id = "cm-disconnect-unanswered",
    .severity = Severity::warning,
    .title = "A DREQ gets no DREP",
    .explanation =
        "A DREQ was retransmitted, and the capture holds no DREP and no DREQ from the other side. The other host may "
        "be down, or it may have restarted and no longer know the connection.",
    .consequence =
        "The sender keeps the connection until its retries are exhausted. Until then it rejects that QPN as a stale "
        "connection.",
    .describe = [](const Finding& f) { return fill("This DREQ was sent {seen} times; expected a DREP.", f); }};

constexpr Rule cm_path_rejected{
    .id = "cm-path-rejected",
    .severity = Severity::warning,
    .title = "Alternate path rejected",
    .explanation = "An APR answers a LAP with a status other than 0. The status names the part of the path to correct.",
    .consequence = "The connection continues, but cannot fail over to that path.",
    .describe =
        [](const Finding& f) {
            return fmt::format("The APR has {}; expected 0.",
                               describe_apr_status(static_cast<std::uint8_t>(f.seen.value_or(0))));
        },
    .seen_is_a_code = true};

std::optional<ForeignGid> find_foreign_gid(const Packet& packet, View<CmReq> req) {
    const auto reached = packet.destination.gid();
    if (!reached) return std::nullopt;
    if (const Gid named = remote_gid_of(req, CmReq::primary_path); named != *reached)
        return ForeignGid{named, *reached};
    const Gid named = remote_gid_of(req, CmReq::alternate_path);
    return has_alternate_path(req) && named != *reached ? std::optional{ForeignGid{named, *reached, true}}
                                                        : std::nullopt;
}

}  // namespace rdmascope::rules
