#include "engine/analysis/verdict/inconclusive.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::string_view capture_longer = "Capture both directions for longer.";

Diagnosis diagnose_set_up(const CmProgress& cm) {
    Diagnosis diagnosis{.what = "The capture ends before the connection request gets a reply.",
                        .frame = cm.first.frame,
                        .check = std::string{capture_longer}};
    if (cm.established || cm.closed != 0) {
        diagnosis.what = "The capture holds the CM messages of one side only, and cannot tie data packets to them.";
        diagnosis.check = "Capture both directions.";
    } else if (cm.accepted != 0) {
        diagnosis.what = fmt::format(
            "The connection was accepted in frame {}. The capture holds no RTU and no data packets.", cm.accepted);
    } else if (cm.delayed != 0) {
        diagnosis.what = fmt::format(
            "The MRA in frame {} says that the application has not yet accepted or rejected the connection.",
            cm.delayed);
    }
    return diagnosis;
}

Diagnosis diagnose_unreliable(const ConnectionSummary& summary) {
    const auto& [one, other] = summary.ends;
    const DatagramFaults& datagrams = one.datagrams;
    if (one.traffic.first_route().is_to_nobody() || other.traffic.first_route().is_to_nobody())
        return {.what =
                    "The packets go to the MAC zero, and this transport service has no ACKs that would show whether "
                    "they arrive.",
                .frame = summary.first_frame,
                .check = "Check the sender's neighbour table."};
    if (datagrams.repeats > 0)
        return {.what = fmt::format("From frame {} on, {} datagrams have PSNs that the sender had used already.",
                                    datagrams.first_repeat, datagrams.repeats),
                .frame = datagrams.first_repeat,
                .check = "Capture on the sender, to see whether it sends the repeats or the network makes them."};
    return {.what = fmt::format("The capture lacks {}. Either the network lost these packets and the receiver dropped "
                                "their messages, or the capture missed them{}. {} has no ACKs that would show which.",
                                counted(one.missing + other.missing + datagrams.missing, "PSN"),
                                summary.service == Service::ud ? ", or they went to another host" : "",
                                to_string(summary.service)),
            .frame = datagrams.first_gap,
            .check = "Capture on both hosts, and run 'rdmascope compare'."};
}

Diagnosis diagnose_unfinished(const ConnectionSummary& summary) {
    const auto& [one, other] = summary.ends;
    if (const auto& overdue = one.overdue ? one.overdue : other.overdue)
        return {.what = fmt::format(
                    "The request in frame {} does not complete in the next {}, and is not retransmitted. Either the "
                    "capture missed the response, or the requester has stopped or has a long timeout.",
                    overdue->failed.request.frame, show_time(overdue->wait)),
                .frame = overdue->failed.request.frame,
                .check = "Capture on the requester, with a buffer that is large enough to miss no packet."};
    const std::string waiting = counted(one.awaiting_ack + other.awaiting_ack, "packet");
    if (summary.cm && summary.cm->closed != 0)
        return {
            .what = fmt::format("{} closed the connection in frame {}, and the capture holds no response to its last "
                                "{}. Either those work requests were flushed, or the capture missed the response.",
                                to_string(summary.ends.at(summary.cm->closer).address), summary.cm->closed, waiting),
            .frame = summary.cm->closed,
            .check = "Check whether the application got completions with the status flushed (5)."};
    return {.what = fmt::format("The capture ends before the first response, with {} in flight.", waiting),
            .frame = summary.first_frame,
            .check = std::string{capture_longer}};
}

}  // namespace

Diagnosis diagnose_inconclusive(const ConnectionSummary& summary) {
    if (summary.is_sampled)
        return {.what =
                    "The capture holds only sFlow samples of this connection. Samples cannot show whether its packets "
                    "were lost, retransmitted or acknowledged.",
                .check = "Capture all packets of the connection, on a host or at a switch's mirror port."};
    if (summary.snap_length_needed != 0)
        return {
            .what = summary.is_reliable()
                        ? "The capture has cut the responses before their AETH, so it cannot tell an ACK from a NAK."
                        : "The capture has cut the management datagrams too early to show what they say.",
            .frame = summary.first_frame,
            .check = fmt::format("Capture again with a snap length of at least {} bytes.", summary.snap_length_needed)};
    const auto& [one, other] = summary.ends;
    if (summary.cm && one.traffic.packets + other.traffic.packets == 0) return diagnose_set_up(*summary.cm);
    return summary.is_reliable() ? diagnose_unfinished(summary) : diagnose_unreliable(summary);
}

}  // namespace rdmascope
