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
    {4, 4, "Its sender gave up waiting: check for lost CM messages, or an application that is slow to accept."},
    {5, 5, "The rejecting host does not support what was asked: compare the two sides' settings."},
    {6, 7, "The rejecting host does not know this attempt: it timed out there, or that host restarted."},
    {8, 8, "Check that the server runs, and listens on this port and address."},
    {9, 9, "Check that both sides use the same QP type."},
    {10, 10,
     "The rejecting host still holds an earlier connection from this QP, as after a crash: retry once it has closed "
     "that."},
    {11, 11, "The RD channel that the REQ names is not set up."},
    {12, 12,
     "The REQ's path names a GID that the rejecting port lacks: check the GID index, the RoCE version and any address "
     "translation."},
    {13, 17, "The REQ's path does not suit the rejecting port: check the path record."},
    {18, 23,
     "The alternate path does not suit the rejecting host: correct it or leave it out. Linux on RoCE takes none."},
    {24, 25, "The service is on another port, which the REJ's additional information names: connect there."},
    {26, 26, "Lower the path MTU to one that both ports support."},
    {27, 27, "Lower the initiator depth, or raise the responder resources."},
    {28, 28, "The application's own reason is in the REJ's private data: see its log."},
    {29, 29, "Change the RNR retry count."},
    {30, 30, "The requester used a communication ID that is still in use."},
    {31, 31, "The CM class version must be 2."},
    {32, 33, "Check the path's flow label."},
    {34, 34, "Check that both ports are members of the partition."},
    {35, 35, "Check the enhanced connection establishment (ECE) options of both sides."},
});

std::string describe_rejection(const Finding& finding) {
    const std::string attempt =
        fill(finding.related != 0 ? "The attempt of frame {related}" : "An attempt to connect", finding);
    if (finding.subject == by_sidr) {
        return fmt::format("{} was refused by a SIDR_REP with {}. {}", attempt,
                           describe_sidr_status(static_cast<std::uint8_t>(finding.seen.value_or(0))), advice_for_sidr);
    }
    if (!finding.seen) return attempt + " was rejected with a reason that the capture cut off.";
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
        "One side answered a connection attempt with a REJ, or a SIDR_REQ with a failure status. The finding names the "
        "reason and what to check. "
        "The common ones are 8, nobody listens; 10, a stale connection; 12, a wrong GID; and 28, the application said "
        "no.",
    .consequence = "The attempt is over; with rdma_cm the application that is turned down sees RDMA_CM_EVENT_REJECTED.",
    .describe = describe_rejection,
    .blame = Blame::nobody,
    .seen_is_a_code = true};

constexpr Rule cm_reject_reason{
    .id = "cm-reject-reason",
    .severity = Severity::warning,
    .title = "A wrong GID is rejected as if by the application",
    .explanation =
        "A REQ whose primary or alternate path names a GID that is not the receiver's calls for reason 12 or 18, not "
        "28. "
        "The capture shows only the address that the REQ went to. If the host has the other GID too, 28 may be right.",
    .consequence = "Initiators retry with another path only on the exact reason.",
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
                             "A REQ, REP, SIDR_REQ or LAP was sent again, because it or its answer was lost, or "
                             "because the application was slow "
                             "to accept. Linux on RoCE never answers a LAP. One finding stands for each message.",
                         .consequence = "Each try costs the CM response timeout, which with rdma_cm is over 4 s.",
                         .describe = [](const Finding& f) {
                             return fmt::format(
                                 "The {} of frame {} is sent again after {}; expected an answer by then.", f.subject,
                                 f.related, show_time(Duration{f.seen.value_or(0)}));
                         }};

constexpr Rule cm_slow{
    .id = "cm-slow",
    .severity = Severity::note,
    .title = "A REP takes a whole CM timeout",
    .explanation =
        "The REP comes a second or more after the REQ, and about as late as the REQ's CM response timeout. The capture "
        "holds no resend and no MRA.",
    .consequence = "A first REP was lost before the capture point, or the application was slow to accept.",
    .describe = [](const Finding& f) {
        return fmt::format("This REP comes {} after the REQ of frame {}.", show_time(Duration{f.seen.value_or(0)}),
                           f.related);
    }};

constexpr Rule cm_disconnect_unanswered{
    .id = "cm-disconnect-unanswered",
    .severity = Severity::warning,
    .title = "A DREQ gets no DREP",
    .explanation =
        "A DREQ was sent again, and the capture holds neither a DREP nor a DREQ from the other side. That host is "
        "gone, or has restarted and does not answer for connections that it does not know.",
    .consequence = "The sender keeps the connection until its retries run out, and rejects the QPN as stale till then.",
    .describe = [](const Finding& f) { return fill("This DREQ was sent {seen} times; expected a DREP.", f); }};

constexpr Rule cm_path_rejected{
    .id = "cm-path-rejected",
    .severity = Severity::warning,
    .title = "An alternate path is refused",
    .explanation = "An APR answers a LAP with a status other than 0. The status names the part of the path to correct.",
    .consequence = "The connection goes on, but cannot fail over to that path.",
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
