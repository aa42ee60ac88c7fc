#include "engine/analysis/finding.hpp"

#include <fmt/core.h>

namespace rdmascope {
namespace {

std::string_view outcome_of(const Finding& finding) {
    switch (finding.evidence) {
        case Evidence::accepted: return "The receiver accepted the packet, so the capture path did this.";
        case Evidence::carried_on:
            return "The requester carried on without asking again, so the capture path probably did this.";
        case Evidence::others_accepted:
            return "Packets with the same damage were accepted, so the capture path did this.";
        case Evidence::dropped: return "The receiver dropped the packet silently, and it had to be sent again.";
        case Evidence::none: break;
    }
    if (finding.severity < finding.rule->severity) {
        return "Nothing shows that the receiver saw it so; if it did, it dropped the packet silently.";
    }
    return finding.rule->consequence;
}

}  // namespace

Finding make_finding(const Rule& rule, const Observed& on, const Particulars& particulars) {
    return {.rule = &rule,
            .severity = rule.severity,
            .opcode = on.packet.opcode.code,
            .frame = on.frame,
            .time = on.time,
            .psn = on.packet.has_bth ? std::optional{on.packet.psn} : std::nullopt,
            .seen = particulars.seen,
            .expected = particulars.expected,
            .related = particulars.related,
            .place = particulars.place,
            .subject = particulars.subject};
}

std::string message_of(const Finding& finding) {
    return fmt::format("{} {}", finding.rule->describe(finding), outcome_of(finding));
}

std::string_view to_string(Severity severity) {
    return std::array{"note", "warning", "error"}.at(raw(severity));
}

}  // namespace rdmascope
