#include "engine/analysis/recovery/naks.hpp"

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {
namespace {

Syndrome syndrome_in(const Finding& finding) {
    return static_cast<Syndrome>(finding.seen.value());
}

/// Such as "PSN 1000 (frame 7)".
std::string request_named(const Finding& finding) {
    return fmt::format("PSN {}{}", finding.psn.value().value(),
                       finding.related != 0 ? rules::fill(" (frame {related})", finding) : "");
}

}  // namespace

constexpr Rule rules::fatal_nak{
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
    .blame = Blame::nobody,
    .seen_is_a_code = true};

constexpr Rule rules::sequence_nak{
    .id = "sequence-nak",
    .severity = Severity::warning,
    .title = "The responder missed a packet",
    .explanation =
        "A packet arrived ahead of the PSN that the responder expects, so one before it was lost, damaged or "
        "overtaken. The finding says on which side of the capture point. The "
        "sequence NAK that Linux Soft-RoCE sends after an RNR NAK for the same PSN is no loss, and is not reported "
        "here.",
    .consequence = "The requester sends everything again from that PSN, and uses up one retry.",
    .describe =
        [](const Finding& f) {
            return fmt::format("The responder still expects {}, and got a later one.", request_named(f));
        },
    .blame = Blame::nobody,
    .has_cause = true};

constexpr Rule rules::rnr_nak{
    .id = "rnr-nak",
    .severity = Severity::warning,
    .title = "Receiver not ready",
    .explanation =
        "A SEND, or a WRITE with immediate, found no posted receive. The application posts too few, or too late.",
    .consequence = "The requester waits, then sends everything again from that PSN.",
    .describe =
        [](const Finding& f) {
            const std::chrono::duration<double, std::milli> wait = rnr_wait(syndrome_in(f));
            return fmt::format("{} found no receive; the RNR NAK asks for a wait of {:g} ms.", request_named(f),
                               wait.count());
        },
    .blame = Blame::nobody};

constexpr Rule rules::nak_repeated{
    .id = "nak-repeated",
    .severity = Severity::warning,
    .title = "More than one NAK for a gap",
    .explanation =
        "Only the first packet ahead of the expected PSN draws a sequence NAK. The others are dropped silently until "
        "that PSN arrives. One finding stands for each gap.",
    .consequence = "Each NAK may make the requester go back again, and use up a retry.",
    .describe = [](const Finding& f) {
        return fmt::format("A second sequence NAK asks for {}; expected silence.", request_named(f));
    }};

std::optional<Finding> Naks::add(const Response& nak, FrameNumber request) {
    const FindingDetails details{
        .place = Aeth::syndrome.within(nak.bth_at + Bth::size), .seen = raw(nak.syndrome), .related = request};
    switch (nak.answer()) {
        case Answer::rnr_nak:
            if (not_ready++ == 0) first_not_ready = nak.frame;
            not_ready_syndrome = nak.syndrome;
            not_ready_at = nak.wire_psn;
            return make_finding(rules::rnr_nak, nak, details);
        case Answer::sequence_nak: {
            if (nak.follows_rnr_nak) return std::nullopt;
            ++sequence;
            Finding finding = make_finding(rules::sequence_nak, nak, details);
            finding.cause = Cause::unknown;
            return finding;
        }
        case Answer::fatal_nak:
            if (fatal++ == 0) {
                first_fatal = nak.frame;
                fatal_syndrome = nak.syndrome;
            }
            return make_finding(rules::fatal_nak, nak, details);
        default: return std::nullopt;
    }
}

}  // namespace rdmascope
