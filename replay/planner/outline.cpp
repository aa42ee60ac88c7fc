#include "replay/planner/outline.hpp"

#include "replay/planner/planner.hpp"

namespace rdmascope::replay {

void Outline::packet(const PacketEvent& event) {
    const auto& [packet, frame, time] = event.observed;
    if (event.copy_of != 0 || hosts_.sender_of(packet) != HostPair::Sender::we) return;
    if (frame >= is_sent_.size()) is_sent_.resize(2 * frame);
    is_sent_[frame] = true;
    ++steps_;
    if (packet.transport().size() < packet.transport_length()) remarks_.add(zeros_for_cut_payload, frame);
    if (packet.transport_length() <= largest_transport_) return;
    largest_transport_ = packet.transport_length();
    largest_frame_ = frame;
}

void Outline::found(const Finding& finding) {
    if (!is_sent(finding.frame)) return;
    if (is_packet_error(finding) && finding.rule->follows_evidence)
        damage_[finding.frame].errors.push_back(finding.rule);
    if (!finding.icrc || finding.icrc->cause != IcrcCause::flipped_bit) return;
    Damage& damage = damage_[finding.frame];
    damage.flipped_at = finding.icrc->place.offset;
    damage.flipped_bit = finding.icrc->bit;
}

const Plan& Outline::finish(Remarks& remarks) {
    std::tie(trace_.ours, trace_.peer) = hosts_.addresses();
    trace_.other_packets = hosts_.other_packets();
    remarks = remarks_;
    plan_ = plan_raw_without_steps(trace_, steps_, remarks);
    return plan_;
}

void Outline::with_step_for(const Frame& frame, const std::function<void(const Step&)>& visit) const {
    auto packet = is_sent(frame.number) ? decode(frame) : std::nullopt;
    if (!packet) return;

    // The analyser reads a packet with one flipped bit as it was sent, so the replay does the same.
    const auto damage = damage_.find(frame.number);
    ByteVector unflipped;
    if (damage != damage_.end() && damage->second.flipped_bit != 0 && damage->second.flipped_at < frame.bytes.size()) {
        unflipped = to_vector(frame.bytes);
        unflipped[damage->second.flipped_at] ^= damage->second.flipped_bit;
        if (const auto as_sent = decode(frame.link, unflipped); as_sent && as_sent->icrc == IcrcStatus::good)
            packet = as_sent;
    }
    // The file has changed since the first pass. The caller notices that a step is missing.
    if (packet->source != trace_.ours || packet->destination != trace_.peer) return;

    TracePacket traced = trace_packet_of({*packet, frame.number, frame.time});
    if (damage != damage_.end()) {
        for (const Rule* rule : damage->second.errors) traced.record_error(*rule);
    }
    visit(raw_step_for(traced, trace_, plan_));
}

}  // namespace rdmascope::replay
