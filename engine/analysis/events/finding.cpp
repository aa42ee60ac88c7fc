#include "engine/analysis/events/finding.hpp"

#include <fmt/format.h>

namespace rdmascope {
namespace {

std::string_view outcome_of(const Finding& finding) {
    const bool was_accepted = finding.evidence == Evidence::accepted || finding.evidence == Evidence::others_accepted;
    if (was_accepted && finding.icrc && finding.icrc->mistakes.headers_twice)
        return "The receiver makes the same mistake, or does not check. Another would drop the packet.";
    switch (finding.evidence) {
        case Evidence::accepted: return "The receiver accepted the packet, so the capture path did this.";
        case Evidence::carried_on:
            return "The requester carried on without asking again, so the capture path probably did this.";
        case Evidence::others_accepted:
            return "Packets with the same damage were accepted, so the capture path did this.";
        case Evidence::dropped: return "The receiver dropped the packet silently, and it had to be sent again.";
        case Evidence::pairing_in_doubt:
            return "But several QPs use these PSNs, and the response may be to another of them.";
        case Evidence::none: break;
    }
    if (finding.rule->follows_evidence && finding.severity < finding.rule->severity) {
        return "Nothing shows that the receiver saw it so; if it did, it dropped the packet silently.";
    }
    if (finding.cause) return info(*finding.cause).evidence;
    return finding.outcome.empty() ? finding.rule->consequence : finding.outcome;
}

}  // namespace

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

std::string_view to_string(Severity severity) {
    return std::array{"note", "warning", "error"}.at(raw(severity));
}

}  // namespace rdmascope
