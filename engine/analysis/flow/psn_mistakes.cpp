#include "engine/analysis/flow/psn_mistakes.hpp"

namespace rdmascope {
namespace {

MisjudgedRead misjudged(const Request& read, PathMtu mtu, RelativePsn next_psn, FrameNumber next_frame) {
    return {read.frame, next_frame, read.length, packets_in(read.length, mtu),
            static_cast<std::uint32_t>(next_psn - read.psn)};
}

/// The request that an error is about has a PSN within an earlier READ.
std::optional<MisjudgedRead> find_overlap(const Flow& flow, PathMtu mtu, const Finding& error) {
    const bool is_about_request = error.rule == &rules::duplicate_differs;
    if (!error.psn || (!is_about_request && error.rule != &rules::response_opcode)) return std::nullopt;
    const RelativePsn psn = flow.board().psns().unwrap(*error.psn);
    const RdAtomic* read = flow.board().rd_atomics().find(psn, mtu);
    if (read == nullptr || read->request.psn == psn) return std::nullopt;
    return misjudged(read->request, mtu, psn, is_about_request ? error.frame : error.related);
}

}  // namespace

std::optional<MisjudgedRead> find_misjudged_read(const Flow& flow, const Finding* error) {
    const auto mtu = flow.peer != nullptr ? flow.peer->payload_sizes.mtu() : std::nullopt;
    if (!mtu) return std::nullopt;
    if (const auto overlap = error != nullptr ? find_overlap(flow, *mtu, *error) : std::nullopt) return overlap;

    const Scoreboard& board = flow.board();
    const std::span<const RdAtomic> kept = board.rd_atomics().kept();
    for (std::size_t at = 0; at < kept.size(); ++at) {
        const Request& read = kept[at].request;
        const Request* next = at + 1 < kept.size() ? &kept[at + 1].request : nullptr;
        if (!read.is_read() || read.is_cut || kept[at].first_response == 0) continue;
        if (next != nullptr && next->psn < read.end(mtu) && error != nullptr)
            return misjudged(read, *mtu, next->psn, next->frame);

        // With a smaller path MTU, the requester leaves a gap that no retry ever fills.
        next = board.in_flight().first_from(read.end(mtu));
        const bool is_stuck = flow.recovery().has_unrepaired_loss() && board.acknowledged_end() == read.end(mtu);
        if (!is_stuck || next == nullptr || next->psn == read.end(mtu)) continue;
        if (!next->passed_before() && next->psn == read.end(mtu) + 1) continue;  // one loss looks the same
        for (auto code = raw(PathMtu::mtu256); code < raw(*mtu); ++code) {
            if (next->psn == read.end(PathMtu{code})) return misjudged(read, *mtu, next->psn, next->first_sent.frame);
        }
    }
    return std::nullopt;
}

std::optional<DisputedStart> find_disputed_start(const Flow& flow) {
    const Request* oldest = flow.board().in_flight().oldest();
    if (oldest == nullptr || flow.peer == nullptr || flow.requester.messages().largest_acknowledged())
        return std::nullopt;
    if (!oldest->passed_before() || !info(oldest->opcode).starts_message()) return std::nullopt;
    const Naks& naks = flow.peer->responses->naks;
    if (naks.sequence > 0 && naks.first_asked_for != oldest->wire_psn)
        return DisputedStart{oldest->wire_psn, naks.first_asked_for, naks.first_sequence};
    const CmQpParams& agreed = flow.board().agreed();
    if (agreed.first_psn && oldest->wire_psn - *agreed.first_psn < 0)
        return DisputedStart{oldest->wire_psn, *agreed.first_psn, agreed.frame};
    return std::nullopt;
}

}  // namespace rdmascope
