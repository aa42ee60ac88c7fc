#include "engine/analysis/flow/finding_queue.hpp"

#include "engine/analysis/recovery/loss_rules.hpp"

namespace rdmascope {
namespace {

IcrcCause cause_of(const Finding& finding) {
    return finding.icrc ? finding.icrc->cause : IcrcCause::unknown;
}

/// Capture paths rewrite headers and offload leaves checksums empty far more often than networks do.
bool is_typical_of_captures(const Finding& finding) {
    return finding.icrc ? finding.icrc->cause == IcrcCause::rewritten_field : finding.seen == 0;
}

}  // namespace

void FindingQueue::raise(Finding finding, const Owner& owner, std::function<bool()> is_paired_for_sure) {
    if (is_spent(*finding.rule, finding.subject)) return;
    if (finding.rule->once_per_capture) spent_.emplace_back(finding.rule, finding.subject);
    finding.serial = serial_++;
    finding.connection = owner.flow ? table_[*owner.flow].connection : owner.connection;
    const bool awaits_evidence = finding.rule->follows_evidence && !options_.exact_bytes;

    Finding so_far = finding;
    if (awaits_evidence) weigh(so_far);
    sink_.suspected(so_far);
    held_.emplace_hint(
        held_.end(), finding.frame,
        Held{finding, owner.flow, awaits_evidence, finding.rule->has_cause, std::move(is_paired_for_sure)});
    if (finding.frame == last_accepted_) settle(finding.frame, Reaction::response);
}

void FindingQueue::settle(FrameNumber frame, Reaction reaction) {
    if (reaction == Reaction::response) last_accepted_ = frame;
    const auto [first, last] = held_.equal_range(frame);
    for (auto at = first; at != last; ++at) {
        Held& held = at->second;
        const IcrcCause cause = cause_of(held.finding);
        const Evidence evidence = fate_of_damaged(reaction, cause);
        if (!held.awaits_evidence || evidence == Evidence::none) continue;

        held.finding.evidence = evidence;
        held.awaits_evidence = evidence == Evidence::carried_on;
        if (evidence == Evidence::accepted && cause != IcrcCause::flipped_bit)
            harmless_.emplace(held.finding.rule->id, cause);
    }
}

void FindingQueue::explain(FrameNumber frame, Cause cause, bool is_final) {
    const auto [first, last] = held_.equal_range(frame);
    for (auto at = first; at != last; ++at) {
        Held& held = at->second;
        if (!held.awaits_cause) continue;
        held.finding.cause = cause;
        held.awaits_cause = !is_final;
    }
}

void FindingQueue::excuse(FlowId flow, FrameNumber from) {
    for (auto at = held_.lower_bound(from); at != held_.end(); ++at) {
        Held& held = at->second;
        if (held.flow != flow || !held.finding.rule->compares_with_earlier) continue;
        held.finding.cause = Cause::new_connection;
        held.finding.severity = Severity::note;
        held.awaits_cause = false;
    }
}

void FindingQueue::release_due(FrameNumber frame, Time now) {
    while (!held_.empty()) {
        const Held& oldest = held_.begin()->second;
        const bool is_final = !oldest.awaits_evidence && !oldest.awaits_cause && !oldest.is_paired_for_sure &&
                              (!oldest.flow || table_[*oldest.flow].connection);
        const bool is_overdue =
            frame - oldest.finding.frame >= max_wait_frames || now - oldest.finding.time >= max_wait;
        if (!is_final && !is_overdue) return;
        release_oldest();
    }
}

void FindingQueue::release_all() {
    while (!held_.empty()) release_oldest();
}

void FindingQueue::release_oldest() {
    auto node = held_.extract(held_.begin());
    Held& held = node.mapped();
    if (held.flow) held.finding.connection = table_.identify(table_[*held.flow]);
    if (held.finding.rule->follows_evidence && !options_.exact_bytes) weigh(held.finding);
    if (held.is_paired_for_sure && !held.is_paired_for_sure()) {
        held.finding.severity = Severity::note;
        held.finding.evidence = Evidence::pairing_in_doubt;
    }
    sink_.found(held.finding);
}

void FindingQueue::weigh(Finding& finding) const {
    if (finding.evidence != Evidence::accepted && harmless_.contains({finding.rule->id, cause_of(finding)})) {
        finding.evidence = Evidence::others_accepted;
    }
    if (finding.evidence == Evidence::dropped) return;
    if (finding.evidence != Evidence::none || is_typical_of_captures(finding)) finding.severity = Severity::note;
}

}  // namespace rdmascope
