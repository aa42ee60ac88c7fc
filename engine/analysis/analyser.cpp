#include "engine/analysis/analyser.hpp"

#include <utility>

#include "engine/analysis/packet/envelope_rules.hpp"
#include "engine/analysis/prefetcher.hpp"
#include "engine/wire/other_traffic.hpp"

namespace rdmascope {

void Analyser::add(std::span<const Frame> batch) {
    for (const Frame& frame : batch) add(frame);
}

void Analyser::add(const Frame& frame, const std::optional<Packet>& packet) {
    if (packet) Prefetcher{table_}.for_packet(*packet);
    faults_.clear();
    if (packet) find_faults({*packet, frame.number, frame.time}, options_, faults_);
    add(frame, packet, faults_);
}

void Analyser::add(const InspectedFrames& inspected) {
    std::span<const Finding> faults = inspected.faults();
    for (std::size_t at = 0; const InspectedFrames::Entry& entry : inspected.entries()) {
        Prefetcher{table_}.ahead_of(at, inspected);
        add(inspected.frames()[at++], entry.packet, faults.first(entry.fault_count));
        faults = faults.subspan(entry.fault_count);
    }
}

// engine/CMakeLists.txt says what is inlined here, and why.
[[gnu::flatten, gnu::noinline]] void Analyser::add(const Frame& frame, const std::optional<Packet>& packet,
                                                   std::span<const Finding> faults) {
    totals_.start = totals_.frames++ == 0 ? frame.time : std::min(totals_.start, frame.time);
    totals_.end = std::max(totals_.end, frame.time);
    if (packet) {
        const Observed on{*packet, frame.number, frame.time};
        const auto [same_as, is_copy, is_beyond_limit] =
            options_.fidelity != Fidelity::unknown || overflow_ ? MirrorDetector::Judgement{} : mirrors_.judge(on);
        if (is_beyond_limit) findings_.raise(make_finding(limits::recent_frames, {frame.number, frame.time}), {});
        if (is_copy) {
            add_copy(on, same_as);
        } else {
            add_packet(on, faults, frame.link, same_as != 0);
        }
    } else {
        add_other(frame);
    }
    findings_.release_due(frame.number, frame.time);
}

[[gnu::noinline]] void Analyser::add_other(const Frame& frame) {
    const Innermost innermost = find_innermost(frame.link, frame.bytes);
    if (const auto datagram = read_sflow(frame, innermost)) {
        for (const SflowSample& sample : datagram->samples) add_sample(sample);
        for (const FrameKind kind : datagram->unread) totals_.skipped.add_sample(kind, frame.number);
        return;
    }
    skip(kind_of(innermost), frame, innermost.is_mirrored);
    other_frames_.add(innermost, {frame.number, frame.time});
    if (innermost.kind.content == Content::tcp) sink_.tcp_frame(innermost, {frame.number, frame.time});
    if (const auto pause = decode_pause(frame); pause && !pauses_.add(*pause, frame))
        findings_.raise(make_finding(limits::pausers, {frame.number, frame.time}), {});
    if (innermost.kind.content != Content::network_control) return;
    if (const auto lldp = decode_lldp(frame)) pauses_.add(*lldp);
}

void Analyser::skip(FrameKind kind, const Frame& frame, bool is_mirrored) {
    totals_.skipped.add(kind, frame.number, is_mirrored);
    if (kind.content != Content::too_many_layers && kind.content != Content::too_many_ip_options) return;
    const auto limit = kind.content == Content::too_many_layers ? limits::layers : limits::ip_option_bytes;
    findings_.raise(make_finding(limit, {frame.number, frame.time}), {});
}

void Analyser::add_sample(const SflowSample& sample) {
    const Frame& frame = sample.frame;
    const auto packet = decode(frame, sample.start);
    if (!packet) {
        totals_.skipped.add_sample(kind_of(find_innermost(frame.link, frame.bytes, sample.start)), frame.number);
        return;
    }
    ++totals_.rdma_packets;
    ++totals_.sampled_packets;
    totals_.cut_packets += packet->is_cut() ? 1U : 0U;
    totals_.opaque_packets += packet->opcode.is_opaque() ? 1U : 0U;

    const Observed on{*packet, frame.number, frame.time};
    raised_.clear();
    find_faults(on, options_, raised_);
    if (!overflow_) {
        samples_.add(on, sample.rate);
        check_limits(on);
    }
    for (const Finding& finding : raised_) findings_.raise(finding, {});
    sink_.sampled(on);
}

[[gnu::noinline]] void Analyser::add_copy(const Observed& on, FrameNumber original) {
    ++totals_.mirror_copies;
    findings_.raise(make_finding(rules::mirror_copy, on, {.related = original}), {});
    sink_.packet({.observed = on, .copy_of = original});
}

void Analyser::add_packet(const Observed& on, std::span<const Finding> faults, LinkType link, bool may_be_copy) {
    ++totals_.rdma_packets;
    totals_.opaque_packets += on.packet.opcode.is_opaque() ? 1U : 0U;

    raised_.clear();
    if (on.packet.is_cut() && !findings_.is_spent(rules::frame_cut)) rules::note_cut(on, raised_);
    if (!findings_.is_spent(rules::udp_checksum)) rules::note_udp_checksum(on, raised_);
    for (const Finding& fault : faults) raised_.push_back(fault);
    const Packet& as_sent = on.packet.icrc == IcrcStatus::bad ? undo_flipped_bit(on, link) : on.packet;
    PacketEvent event{.observed = {as_sent, on.frame, on.time}};
    if (!overflow_) {
        const MirrorDoubt doubt = totals_.mirror_copies > 0 ? MirrorDoubt::capture_has_copies : MirrorDoubt::none;
        event.owner = follow(event.observed, may_be_copy ? MirrorDoubt::may_be_copy : doubt);
        check_limits(on);
    }
    if (on.packet.is_cut()) count_cut(on.packet, event.owner);
    for (const Finding& finding : raised_)
        findings_.raise(finding, finding.rule->once_per_capture ? Owner{} : event.owner);
    sink_.packet(event);
    if (release_policy_ && release_policy_->is_due(load()) && !overflow_) release({on.frame, on.time});
}

void Analyser::count_cut(const Packet& packet, const Owner& owner) {
    ++totals_.cut_packets;
    const auto needed = rules::snap_length_to_judge(packet);
    if (!needed) return;
    totals_.snap_length_needed = std::max(totals_.snap_length_needed, *needed);
    totals_.cut_before_bth += packet.has_bth ? 0U : 1U;
    if (owner.flow) table_[*owner.flow].snap_length_needed = static_cast<std::uint16_t>(*needed);
}

/// A flipped QPN, PSN or opcode would invent a connection or a fault, so where the ICRC points at one
/// bit, the packet is judged and followed as it was sent.
[[gnu::noinline]] const Packet& Analyser::undo_flipped_bit(const Observed& on, LinkType link) {
    const Finding icrc = *std::ranges::find(raised_, &rules::icrc_mismatch, &Finding::rule);
    if (!icrc.icrc || icrc.icrc->cause != IcrcCause::flipped_bit) return on.packet;

    repaired_ = to_vector(on.packet.frame);
    repaired_[icrc.icrc->place.offset] ^= icrc.icrc->bit;
    as_sent_ = decode(link, repaired_);
    if (!as_sent_ || as_sent_->icrc != IcrcStatus::good) return on.packet;
    raised_ = {icrc};
    inspect({*as_sent_, on.frame, on.time}, options_, raised_);
    return *as_sent_;
}

/// Passes the packet to the flow layer and those after it, which add to its findings.
Owner Analyser::follow(const Observed& on, MirrorDoubt doubt) {
    const Packet& packet = on.packet;
    Owner owner;
    if (const auto message = packet.is_mad() ? CmMessage::in(packet.payload()) : std::nullopt) {
        owner = cm_.follow(on, *message, raised_);
        if (message->kind == CmKind::rtu || message->kind == CmKind::rep || message->kind == CmKind::drep)
            other_frames_.add_answer(on);
        protocols_.on_cm(on, *message, owner);
    } else if (packet.has_bth && !packet.opcode.is_opaque()) {
        owner.flow = flows_.follow(on, doubt, raised_);
        Flow& flow = table_[*owner.flow];
        if (flow.traffic.packets == 1) note_if_resumed(flow, on);
        follow_fabric(flow, on);
        if (options_.fidelity == Fidelity::exact && packet.opcode.is_connected() && !packet.opcode.is_response())
            exact_.check(flow, on, raised_);
        if (packet.is_mad()) mads_.follow(on, owner, raised_);
    } else if (packet.opcode.service == Service::rd && !std::exchange(has_noted_dc_, true)) {
        raised_.push_back(rules::make_note(rules::Quirk::dc_transport, {on.frame, on.time}));
    }
    return owner;
}

void Analyser::note_if_resumed(const Flow& flow, const Observed& on) {
    if (!release_policy_ || on.packet.opcode.is_response()) return;
    const std::size_t kept = release_policy_->kept().all;
    if (release_policy_->resumes(flow, on.packet.psn))
        findings_.raise(make_finding(limits::idle_connections, {on.frame, on.time}, kept), {});
}

void Analyser::follow_fabric(Flow& flow, const Observed& on) {
    const bool may_be_paused =
        !pauses_.pausers().empty() && on.packet.opcode.service != Service::cnp && pauses_.follow(flow, on.time);
    if (!hosts_.follow(flow, on, may_be_paused)) findings_.raise(make_finding(limits::hosts, {on.frame, on.time}), {});
}

/// To drop open connections would report their next packets as those of new ones. So the analysis ends here, as if the
/// capture did.
void Analyser::check_limits(const Observed& on) {
    const AnalysisLimits& limits = options_.limits;
    if (table_.held_flows().size() + samples_.flow_count() > 2 * limits.connections ||
        table_.held_connections().size() > limits.connections ||
        (on.packet.is_mad() && cm_.attempt_count() > limits.connections)) {
        overflow_ = make_finding(limits::connections, {on.frame, on.time}, limits.connections);
    } else if (connection_count() > limits::connection_ids.max) {
        overflow_ = make_finding(limits::connection_ids, {on.frame, on.time});
    } else if (on.packet.is_mad() && transactions().size() > limits.mad_transactions) {
        overflow_ = make_finding(limits::mad_transactions, {on.frame, on.time}, limits.mad_transactions);
    }
    if (overflow_) raised_.push_back(*overflow_);
}

void Analyser::pass_silence(Time now) {
    if (totals_.frames == 0) return;
    totals_.end = std::max(totals_.end, now);
    findings_.release_due(totals_.frames, now);
}

}  // namespace rdmascope
