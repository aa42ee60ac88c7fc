#include "engine/analysis/rules/connection_rules.hpp"

#include "engine/analysis/rules/wording.hpp"

namespace rdmascope::rules {
namespace {

Syndrome syndrome_in(const Finding& finding) {
    return static_cast<Syndrome>(finding.seen.value_or(0));
}

/// Such as "PSN 1000 (frame 7)".
std::string request_named(const Finding& finding) {
    return fmt::format("PSN {}{}", finding.psn.value_or(Psn{}).value(),
                       finding.related != 0 ? fill(" (frame {related})", finding) : "");
}

}  // namespace

constexpr Rule fatal_nak{
    .id = "fatal-nak",
    .severity = Severity::error,
    .title = "The responder refused a request",
    .explanation =
        "Invalid request (0x61) means a wrong opcode order, length or alignment, differing path MTUs, or a SEND larger "
        "than "
        "the receive buffer. Remote access error (0x62) means a wrong R_Key, range or access right. Remote operational "
        "error "
        "(0x63) is a fault at the responder; Linux Soft-RoCE also sends it for a receive buffer that is too small.",
    .consequence = "The request completes with an error, and both QPs go to the error state.",
    .describe =
        [](const Finding& f) {
            return fmt::format("{} drew {}; expected an ACK or data.", request_named(f), to_string(syndrome_in(f)));
        },
    .seen_is_a_code = true};

constexpr Rule request_unanswered{
    .id = "request-unanswered",
    .severity = Severity::error,
    .title = "A request is never answered",
    .explanation =
        "A request or a CM REQ was sent three times or more, and the capture ends with neither an answer nor progress. "
        "Either "
        "it does not arrive, the receiver drops it silently, or the answers do not come back this way.",
    .consequence = "The sender gives up when its retries run out; for a request, with the status retry exceeded (12).",
    .describe = [](const Finding& f) { return fill("This {subject} was sent {seen} times; expected an answer.", f); }};

constexpr Rule sequence_nak{
    .id = "sequence-nak",
    .severity = Severity::warning,
    .title = "The responder missed a packet",
    .explanation =
        "A packet arrived ahead of the PSN that the responder expects, so one before it was lost, damaged or "
        "overtaken. The "
        "sequence NAK that Linux Soft-RoCE sends after an RNR NAK for the same PSN is no loss, and is not reported.",
    .consequence = "The requester sends everything again from that PSN, and uses up one retry.",
    .describe = [](const Finding& f) {
        return fmt::format("The responder still expects {}, and got a later one.", request_named(f));
    }};

constexpr Rule rnr_nak{
    .id = "rnr-nak",
    .severity = Severity::warning,
    .title = "Receiver not ready",
    .explanation =
        "A SEND, or a WRITE with immediate, found no posted receive. The application posts too few, or too late.",
    .consequence = "The requester waits, then sends everything again from that PSN.",
    .describe = [](const Finding& f) {
        const std::chrono::duration<double, std::milli> wait = rnr_wait(syndrome_in(f));
        return fmt::format("{} found no receive; the RNR NAK asks for a wait of {:g} ms.", request_named(f),
                           wait.count());
    }};

constexpr Rule request_resent{
    .id = "request-resent",
    .severity = Severity::warning,
    .title = "A request was sent again without a NAK",
    .explanation =
        "The requester went back to a PSN that it had sent, and the capture holds no NAK that asked for it. Its timer "
        "ran out, "
        "it missed a READ or atomic response, or the NAK was not captured. One finding stands for each run of resends.",
    .consequence = "The responder executes a request once, and answers a duplicate again.",
    .describe = [](const Finding& f) {
        return fmt::format("{} is sent again; expected a new PSN.", request_named(f));
    }};

constexpr Rule pkey_mismatch{
    .id = "pkey-mismatch",
    .severity = Severity::error,
    .title = "P_Key of another partition",
    .explanation =
        "Both ends of a connection must be in one partition, and one of them a full member. The connection's partition "
        "is "
        "taken from its CM REQ, or else from its first response.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) {
        return fill(
            "The P_Key is {seen:#06x}, which does not match the connection's {expected:#06x} (frame {related}).", f);
    }};

constexpr Rule service_mismatch{
    .id = "service-mismatch",
    .severity = Severity::error,
    .title = "Opcode of another service",
    .explanation =
        "A QP takes only the opcodes of its own service. This is reported when CM shows which service that is.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) {
        return fill("{opcode} goes to a QP that CM set up as {subject} (frame {related}).", f);
    }};

constexpr Rule udp_source_port{
    .id = "udp-source-port",
    .severity = Severity::note,
    .title = "The UDP source port changes",
    .explanation =
        "Switches choose a path by the UDP source port, so it should stay the same on a connected QP. Some adapters "
        "change it "
        "on purpose, to spread load. It is reported once for each direction of a connection.",
    .consequence = "The receiver ignores the port, but packets on different paths may arrive out of order.",
    .describe = [](const Finding& f) {
        return fill("The UDP source port is {seen}; it was {expected} in frame {related}.", f);
    }};

constexpr Rule mirror_copy{
    .id = "mirror-copy",
    .severity = Severity::note,
    .title = "The capture holds frames twice",
    .explanation =
        "A frame comes again within half a millisecond, unchanged but for what a switch may change, with no NAK in "
        "between. A "
        "mirror on both directions of a port, or a capture on both a bond and its member, does that.",
    .consequence = "The receiver presumably got one. Copies count once, and draw no findings of their own.",
    .describe = [](const Finding& f) { return fill("This frame is a copy of frame {related}.", f); },
    .once_per_capture = true};

}  // namespace rdmascope::rules
