#include "engine/analysis/recovery/naks.hpp"

#include <utility>

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {
namespace {

Syndrome syndrome_in(const Finding& finding) {
    return static_cast<Syndrome>(finding.seen.value());
}

std::string responder_of(const Finding& finding) {
    return responder_name(finding.hosts);
}

bool may_take_receive(const OpcodeInfo& opcode) {
    return opcode.operation == Operation::send || opcode.has<Immdt>();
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
    .title = "Fatal NAK: the responder refused a request",
    .explanation =
        "Invalid request (syndrome 0x61) means a wrong opcode order, length or alignment, different path MTUs, or a "
        "SEND that is larger than the receive buffer. Remote access error (0x62) means a wrong R_Key, address range or "
        "access right. Remote operational error (0x63) is a fault at the responder. Linux Soft-RoCE also sends 0x63 "
        "for a receive buffer that is too small. On XRC, invalid RD request (0x64) means a wrong SRQ number.",
    .consequence = "The request completes with an error, and both QPs go to the error state.",
    .describe =
        [](const Finding& f) {
            return fmt::format("{} refused {} with {}.", responder_of(f), request_named(f), to_string(syndrome_in(f)));
        },
    .blame = Blame::nobody,
    .seen_is_a_code = true};

constexpr Rule rules::sequence_nak{
    .id = "sequence-nak",
    .severity = Severity::warning,
    .title = "Sequence NAK: the responder missed a packet",
    .explanation =
        "The responder received a higher PSN than it expected, so an earlier packet was lost, damaged or reordered. "
        "For example, if PSN 12 arrives after PSN 10, the NAK names PSN 11. Where the capture can tell, the finding "
        "says on which side of the capture point the packet was lost. Linux Soft-RoCE also sends a sequence NAK after "
        "an RNR NAK for the same PSN. That NAK shows no loss, and is not reported here.",
    .consequence =
        "The requester uses one retry. It retransmits all packets from that PSN on (go-back-N), or only the missing "
        "ones (selective repeat).",
    .describe =
        [](const Finding& f) {
            return fmt::format("{} expected {}, but received a higher PSN.", responder_of(f), request_named(f));
        },
    .blame = Blame::nobody,
    .has_cause = true};

constexpr Rule rules::rnr_nak{
    .id = "rnr-nak",
    .severity = Severity::warning,
    .title = "RNR NAK: receiver not ready",
    .explanation =
        "The responder was not ready for a request. Usually a SEND, or a WRITE with immediate, found the receive queue "
        "empty, because the application posts too few receives or posts them too late. A READ, an atomic or a plain "
        "WRITE takes no receive. For those, the responder is waiting for a page of an on-demand paging (ODP) region, "
        "or lacks another resource.",
    .consequence = "The requester waits, and then retransmits from that PSN.",
    .describe =
        [](const Finding& f) {
            const std::chrono::duration<double, std::milli> wait = rnr_wait(syndrome_in(f));
            const std::string why =
                f.subject.empty()
                    ? ""
                    : rules::fill(" This {subject} takes no receive, so the receive queue is not the cause.", f);
            return fmt::format("{} was not ready for {}.{} The RNR NAK asks for a wait of {:g} ms.", responder_of(f),
                               request_named(f), why, wait.count());
        },
    .blame = Blame::nobody};

constexpr Rule rules::nak_repeated{.id = "nak-repeated",
                                   .severity = Severity::warning,
                                   .title = "More than one NAK for a gap",
                                   .explanation =
                                       "A responder must send only one sequence NAK for a gap. It must drop further "
                                       "packets silently until the expected PSN arrives. Each gap is reported once.",
                                   .consequence = "Each NAK may cause another retransmission, and use one more retry.",
                                   .describe = [](const Finding& f) {
                                       return fmt::format("{} sends a second sequence NAK for {}; expected only one.",
                                                          responder_of(f), request_named(f));
                                   }};

std::optional<Finding> Naks::add(const Response& nak, const Request* request) {
    FindingDetails details{.place = Aeth::syndrome.within(nak.bth_at + Bth::size),
                           .seen = raw(nak.syndrome),
                           .related = request != nullptr ? request->frame : 0};
    switch (nak.answer()) {
        case Answer::rnr_nak:
            if (not_ready++ == 0) first_not_ready = nak.frame;
            if (not_ready_at != nak.wire_psn) {
                max_earlier_in_a_row = std::max(max_earlier_in_a_row, std::exchange(not_ready_in_a_row, 0));
                ++shortages;
            }
            ++not_ready_in_a_row;
            if (request != nullptr && !may_take_receive(info(request->opcode))) {
                ++not_ready_without_receive;
                details.subject = to_string(info(request->opcode).operation);
            }
            not_ready_syndrome = nak.syndrome;
            not_ready_at = nak.wire_psn;
            return make_finding(rules::rnr_nak, nak, details);
        case Answer::sequence_nak: {
            if (nak.follows_rnr_nak) return std::nullopt;
            if (sequence++ == 0) std::tie(first_sequence, first_asked_for) = std::tuple{nak.frame, nak.wire_psn};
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
