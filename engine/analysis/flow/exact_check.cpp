#include "engine/analysis/flow/exact_check.hpp"

#include <utility>

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {

constexpr Rule rules::psn_skipped{
    .id = "psn-skipped",
    .severity = Severity::error,
    .title = "The requester skips a PSN",
    .explanation =
        "A request has a higher PSN than the one that follows the previous request. This rule runs only with --exact, "
        "because otherwise the capture may have missed a packet. It is reported once for each direction of a "
        "connection.",
    .consequence =
        "An RC responder sends a sequence NAK, and executes no later request. A UC responder drops the message.",
    .describe =
        [](const Finding& f) {
            return fill("The PSN is {seen:#x}; expected {expected:#x}, after frame {related}.", f);
        },
    .blame = Blame::exchange};

constexpr Rule rules::retransmission_differs{
    .id = "retransmission-differs",
    .severity = Severity::error,
    .title = "A retransmitted SEND or WRITE differs from the original",
    .explanation =
        "A retransmission must have the opcode, the extension headers and the payload of the first transmission. Only "
        "AckReq and the congestion bits may change. This rule runs only with --exact.",
    .consequence =
        "The responder executes whichever of the two arrives in order, so a loss changes the data without any error.",
    .describe =
        [](const Finding& f) {
            return fill("{opcode} has the PSN of frame {related}, but other headers or another payload.", f);
        },
    .blame = Blame::exchange,
    .compares_with_earlier = true};

void ExactCheck::check(const Flow& flow, const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    const PsnSequence& psns = flow.board().psns();
    const RelativePsn psn = psns.unwrap(packet.psn);
    Requests& requests = flows_[flow.id];
    if (requests.latest != 0 && packet.psn - requests.expected > 0 && psns.lacks(psn - 1) &&
        !std::exchange(requests.has_skipped, true)) {
        out.push_back(make_finding(rules::psn_skipped, on,
                                   {.place = packet.place_of(Bth::psn),
                                    .seen = packet.psn.value(),
                                    .expected = requests.expected.value(),
                                    .related = requests.latest}));
    }
    if (const Psn end = psns.on_the_wire(psns.end());
        std::exchange(requests.expected, end) != end || requests.latest == 0)
        requests.latest = on.frame;

    // A READ may be retransmitted in part, which duplicate-differs allows for.
    if (!packet.opcode.is_reliable() || !packet.opcode.has_payload || packet.is_cut()) return;
    const Bytes transport = packet.transport();
    const std::uint32_t checksum = crc32_of(clip(transport, Bth::size), crc32_of(clip(transport, 0, 1)));
    const auto [first, is_new] = requests.sent.try_emplace(psn, Transmission{on.frame, checksum});
    if (!is_new && first->second.checksum != checksum) {
        out.push_back(make_finding(rules::retransmission_differs, on,
                                   {.place = {packet.bth_at, transport.size()}, .related = first->second.frame}));
    }
    if (requests.sent.size() > limits::exact_requests.max) requests.sent.erase(requests.sent.begin());
}

}  // namespace rdmascope
