#include "engine/analysis/analyser.hpp"

#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/analysis/rules/envelope_rules.hpp"
#include "engine/analysis/rules/header_rules.hpp"

namespace rdmascope {

void inspect(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out) {
    rules::check_envelope(on, out);
    rules::check_headers(on, options, out);
}

void Analyser::add(std::span<const Frame> batch) {
    for (const Frame& frame : batch) add(frame);
}

void Analyser::add(const Frame& frame) {
    ++totals_.frames;
    if (const auto packet = decode(frame)) {
        const Observed on{*packet, frame.number, frame.time};
        const FrameNumber original = packet->has_bth && !options_.exact_bytes ? recent_.find(on) : 0;
        if (original != 0 && !flows_.has_recovered_since(*packet, original)) {
            add_copy(on, original);
        } else {
            add_packet(on, frame.link);
        }
    }
    findings_.release_due(frame.number, frame.time);
}

void Analyser::add_copy(const Observed& on, FrameNumber original) {
    ++totals_.mirror_copies;
    findings_.raise(make_finding(rules::mirror_copy, on, {.related = original}), {});
    sink_.packet({.observed = on, .copy_of = original});
}

void Analyser::add_packet(const Observed& on, LinkType link) {
    ++totals_.rdma_packets;
    totals_.cut_packets += on.packet.is_cut() ? 1U : 0U;
    totals_.opaque_packets += on.packet.opcode.is_opaque() ? 1U : 0U;
    recent_.add(on);

    raised_.clear();
    inspect(on, options_, raised_);
    const auto as_sent = undo_flipped_bit(on, link);
    const Observed followed{as_sent ? *as_sent : on.packet, on.frame, on.time};
    sink_.packet({.observed = followed, .owner = follow(followed)});
}

/// A flipped QPN, PSN or opcode would invent a connection or a fault, so where the ICRC points at one
/// bit, the packet is judged and followed as it was sent.
std::optional<Packet> Analyser::undo_flipped_bit(const Observed& on, LinkType link) {
    if (on.packet.icrc != IcrcStatus::bad) return std::nullopt;
    const Finding icrc = *std::ranges::find(raised_, &rules::icrc_mismatch, &Finding::rule);
    if (!icrc.icrc || icrc.icrc->cause != IcrcCause::flipped_bit) return std::nullopt;

    repaired_ = to_vector(on.packet.frame);
    repaired_[icrc.icrc->place.offset] ^= icrc.icrc->bit;
    auto as_sent = decode(link, repaired_);
    if (!as_sent || as_sent->icrc != IcrcStatus::good) return std::nullopt;
    raised_ = {icrc};
    inspect({*as_sent, on.frame, on.time}, options_, raised_);
    return as_sent;
}

/// The second stage. It raises the first stage's findings too, now that they have an owner.
Owner Analyser::follow(const Observed& on) {
    const Packet& packet = on.packet;
    const bool damaged =
        std::ranges::any_of(raised_, [](const Finding& finding) { return finding.rule->follows_evidence; });
    Owner owner;
    if (const auto message = packet.is_mad() ? CmMessage::in(packet.payload()) : std::nullopt) {
        owner = cm_.follow(on, *message, damaged, raised_);
    } else if (packet.has_bth && !packet.opcode.is_opaque()) {
        owner = flows_.follow(on, damaged, raised_);
        if (packet.is_mad()) mads_.follow(on, owner, raised_);
    }
    for (const Finding& finding : raised_) findings_.raise(finding, finding.rule->once_per_capture ? Owner{} : owner);
    return owner;
}

void Analyser::finish() {
    flows_.finish();
    cm_.finish();
    mads_.finish();
    findings_.release_all();
}

std::vector<ConnectionSummary> Analyser::connections() const {
    std::vector<ConnectionSummary> summaries;
    summaries.reserve(table_.connections().size());
    for (const Connection& connection : table_.connections()) summaries.push_back(summarise(connection));
    return summaries;
}

}  // namespace rdmascope
