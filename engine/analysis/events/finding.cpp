#include "engine/analysis/events/finding.hpp"

#include <fmt/format.h>

namespace rdmascope {
namespace {

constexpr auto severities = std::to_array<Term>({
    {"note", "Information, not a fault",
     "The finding describes a limit of the capture, harmless behaviour, or a suspicion that the capture cannot "
     "confirm."},
    {"warning", "The traffic works, but is wrong or costly",
     "A host breaks a rule that its peer may tolerate, or the connection loses time. With --fail-on warning, the exit "
     "status is 1."},
    {"error", "A packet is invalid, or a connection failed",
     "A conforming receiver would drop or refuse the packet, or the connection failed. The exit status is 1, unless "
     "you give --fail-on never."},
});

/// A NAK names the PSN that is missing. A retry may begin with a PSN that the capture lacks, so its finding states it.
std::string describe_cause(const Finding& finding, Cause cause) {
    const std::int64_t psn =
        finding.psn && info(finding.opcode).is_response() ? finding.psn->value() : finding.seen.value_or(0);
    return describe_evidence(info(cause), std::to_string(psn), finding.hosts);
}

}  // namespace

std::string outcome_of(const Finding& finding) {
    const bool was_accepted = finding.evidence == Evidence::accepted || finding.evidence == Evidence::others_accepted;
    if (was_accepted && finding.icrc && is_senders_mistake(finding.icrc->cause))
        return "The receiver makes the same mistake, or does not check the ICRC. Another receiver would drop the "
               "packet.";
    if (finding.rule->yields_to_ack && finding.severity == Severity::warning)
        return "This receiver accepts such packets, but a stricter one would not.";
    switch (finding.evidence) {
        case Evidence::accepted:
            return "The receiver accepted the packet, so the packet was changed only on its way into the capture.";
        case Evidence::carried_on:
            return "The requester continued without a retry, so the packet was probably changed only on its way into "
                   "the capture.";
        case Evidence::others_accepted:
            return "Packets with the same damage were accepted, so this packet was changed only on its way into the "
                   "capture.";
        case Evidence::dropped: return "The receiver dropped the packet silently: a NAK or a retransmission follows.";
        case Evidence::pairing_in_doubt:
            return "However, several QPs use these PSNs, and the response may belong to another QP.";
        case Evidence::none: break;
    }
    if (finding.rule->follows_evidence && finding.severity < finding.rule->severity) {
        return "The capture does not show whether the packet reached the receiver like this. If so, the receiver "
               "dropped it silently.";
    }
    if (finding.cause) return describe_cause(finding, *finding.cause);
    return std::string{finding.outcome.empty() ? finding.rule->consequence : finding.outcome};
}

Finding make_finding(const Rule& rule, const Moment& at, const FindingDetails& details) {
    return {.rule = &rule,
            .severity = rule.severity,
            .frame = at.frame,
            .time = at.time,
            .seen = details.seen,
            .expected = details.expected,
            .related = details.related,
            .place = details.place,
            .subject = details.subject,
            .outcome = details.outcome};
}

Finding make_finding(const Rule& rule, const Moment& at, Opcode opcode, Psn psn, const FindingDetails& details) {
    Finding finding = make_finding(rule, at, details);
    finding.opcode = opcode;
    finding.psn = psn;
    return finding;
}

Finding make_finding(const Rule& rule, const Observed& on, const FindingDetails& details) {
    Finding finding = make_finding(rule, {on.frame, on.time}, on.packet.opcode.code, on.packet.psn, details);
    if (!on.packet.has_bth) finding.psn.reset();
    return finding;
}

std::string message_of(const Finding& finding) {
    return fmt::format("{} {}", finding.rule->describe(finding), outcome_of(finding));
}

std::span<const Term> all_severities() {
    return severities;
}

std::string_view to_string(Severity severity) {
    return severities.at(raw(severity)).id;
}

}  // namespace rdmascope
