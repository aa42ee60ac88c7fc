#include "engine/analysis/flow/psn_jump.hpp"

#include <bit>

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {
namespace {

/// No requester goes back this far over PSNs that are acknowledged.
constexpr RelativePsn beyond_any_retry = 4096;
constexpr std::uint32_t smallest_counter = 1U << 8;

std::string describe_jump(const Finding& f) {
    const auto expected = static_cast<std::uint32_t>(f.expected.value());
    std::string text =
        rules::fill("{requester} sends PSN {seen:#x}; expected {expected:#x}, as frame {related} shows.", f);
    if (f.seen == 0 && std::has_single_bit(expected))
        text += fmt::format(" So its PSN wraps after {} bits, and not after 24.", std::countr_zero(expected));
    return text;
}

}  // namespace

constexpr Rule rules::psn_jump{
    .id = "psn-jump",
    .severity = Severity::error,
    .title = "The requester's PSN jumps",
    .explanation =
        "A request has a PSN that is far from the previous one, and the responder's next ACK or NAK shows that it "
        "still expects the old sequence. For example, a PSN counter of 16 bits goes from 0xffff to 0, and the "
        "responder expects 0x10000.",
    .consequence =
        "The responder takes such requests for duplicates, or sends a sequence NAK. It executes none of them.",
    .describe = describe_jump,
    .blame = Blame::exchange};

bool wraps_early(const PsnSequence& psns, Psn psn) {
    if (psn != Psn{0} || psns.psns_seen() == 0) return false;
    const std::uint32_t next = psns.on_the_wire(psns.end()).value();
    return next >= smallest_counter && std::has_single_bit(next);
}

std::optional<PsnJump> PsnJump::at(const Request& request, const Scoreboard& board) {
    const PsnSequence& psns = board.psns();
    const RelativePsn psn = psns.unwrap(request.wire_psn);
    if (request.is_damaged || psns.psns_seen() == 0) return std::nullopt;
    const bool is_no_retry = psn < psns.first() || board.is_acknowledged(psn + beyond_any_retry);
    if (!psns.is_far_off(psn) && !(is_no_retry && wraps_early(psns, request.wire_psn))) return std::nullopt;

    PsnJump jump;
    jump.expected_ = psns.on_the_wire(psns.end());
    jump.finding_ = make_finding(
        rules::psn_jump, request,
        {.place = request.place_of_psn(), .seen = request.wire_psn.value(), .expected = jump.expected_.value()});
    // The first such ACK may be the one that the last old request has asked for.
    jump.proofs_needed_ = board.is_acknowledged(psns.end() - 1) ? 1 : 2;
    // No new QP starts at PSN 0 this soon after the last one has stopped just below a power of two.
    const Request* previous = board.in_flight().newest();
    if (wraps_early(psns, request.wire_psn) && psns.is_far_off(psn) && previous != nullptr &&
        std::chrono::abs(request.time - previous->time) < tap_jitter) {
        jump.proofs_needed_ = 0;
        jump.finding_.related = previous->frame;
    }
    return jump;
}

std::optional<Finding> PsnJump::on_response(const Response& response) {
    if (response.answer() == Answer::sequence_nak && response.wire_psn == expected_) {
        proofs_needed_ = std::min(proofs_needed_, 1);
    } else if (response.is_nak() || response.has_data() || response.wire_psn + 1 != expected_) {
        return std::nullopt;
    }
    if (proofs_needed_ == 0 || --proofs_needed_ > 0) return std::nullopt;
    finding_.related = response.frame;
    return finding_;
}

}  // namespace rdmascope
