#include "engine/analysis/rules/recovery_rules.hpp"

#include "engine/analysis/figures.hpp"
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
        "A request or a CM REQ was sent three times or more, or its retries are used up, and the capture ends with "
        "neither an answer nor progress. Either it does not arrive, the receiver drops it silently, or the answers do "
        "not come back this way. If an answer is long overdue but no retry follows, that is a note; it is a warning if "
        "several are and no timeout is known.",
    .consequence =
        "If its retries run out, a request fails with retry exceeded (status 12), and a CM attempt with a timeout.",
    .describe = [](const Finding& f) {
        return fmt::format("This {} was sent {}; expected an answer.", f.subject,
                           times(static_cast<std::uint64_t>(f.seen.value_or(0))));
    }};

constexpr Rule retries_exhausted{
    .id = "retries-exhausted",
    .severity = Severity::error,
    .title = "A NAK finds no retry left",
    .explanation =
        "A sequence NAK or an RNR NAK asks for a retry when the requester has made as many as CM agreed, and none "
        "follows. With a count of 0, the first NAK does that.",
    .consequence =
        "The request fails with retry exceeded (status 12), or after an RNR NAK with RNR retry exceeded (status 13).",
    .describe = [](const Finding& f) {
        return fill("This NAK asks for a retry beyond the {subject} of {seen} that CM agreed (frame {related}).", f);
    }};

constexpr Rule sequence_nak{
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
    .has_cause = true};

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
        "it missed a READ or atomic response, or the NAK was not captured. One finding stands for each run of resends, "
        "and says "
        "what the answers show about its cause. It is a note if the frame could also be a late mirror copy.",
    .consequence = "The responder executes a request once, and answers a duplicate again.",
    .describe =
        [](const Finding& f) {
            return fill(f.related != 0 ? "PSN {seen} (frame {related}) is sent again; expected a new PSN."
                                       : "PSN {seen} is sent again; expected a new PSN.",
                        f);
        },
    .has_cause = true,
    .compares_with_earlier = true};

constexpr Rule nak_repeated{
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

constexpr Rule rnr_wait_short{
    .id = "rnr-wait",
    .severity = Severity::warning,
    .title = "A retry comes too soon after an RNR NAK",
    .explanation =
        "The requester must wait at least as long as the RNR NAK's timer code says; code 0 is the longest, 655.36 ms. "
        "It is a note if a sequence NAK followed the RNR NAK, or if it is early by less than half a millisecond.",
    .consequence = "The RNR retries run out sooner than the responder counts on.",
    .describe = [](const Finding& f) {
        return fmt::format("The retry comes {} after the RNR NAK in frame {}; expected at least {}.",
                           show_time(Duration{f.seen.value_or(0)}), f.related,
                           show_time(Duration{f.expected.value_or(0)}));
    }};

constexpr Rule retry_count{
    .id = "retry-count",
    .severity = Severity::warning,
    .title = "More retries than CM agreed",
    .explanation =
        "CM fixes how often a request may be retried without progress: the retry count after timeouts and sequence "
        "NAKs, the RNR retry count after RNR NAKs, and the max CM retries for a REQ or REP. Retries that come well "
        "before the agreed timeout are not counted.",
    .consequence = "The application learns of a failure later than it asked to, or never.",
    .describe = [](const Finding& f) {
        return fill("This is retry {seen}; CM agreed on a {subject} of {expected}.", f);
    }};

constexpr Rule first_psn{
    .id = "first-psn",
    .severity = Severity::warning,
    .title = "The first PSN is not the one that CM agreed",
    .explanation =
        "The starting PSN in a REQ or REP is the first that its sender expects to receive. A first request that is "
        "only a little ahead is taken for the capture's loss, unless the requester keeps going back to it.",
    .consequence = "A responder that keeps to CM takes the requests for duplicates, or asks in vain for its own PSN.",
    .describe = [](const Finding& f) {
        return fill("The requests start at PSN {seen}; frame {related} agreed on {expected}.{subject}", f);
    }};

}  // namespace rdmascope::rules
