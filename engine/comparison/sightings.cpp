#include "engine/comparison/sightings.hpp"

#include "engine/analysis/rules/envelope_rules.hpp"

namespace rdmascope {

void Sightings::packet(const PacketEvent& event) {
    const Observed& on = event.observed;
    const Packet& packet = on.packet;
    if (!packet.has_bth) return;
    const auto [route, is_new] =
        route_indexes_.try_emplace({packet.source, packet.destination}, static_cast<std::uint32_t>(routes_.size()));
    if (is_new) routes_.push_back(route->first);

    const Envelope envelope = packet.envelope();
    Sighting& sighting = all_.emplace_back(Sighting{{on.frame, on.time}, route->second});
    sighting.headers = crc32_of(clip(packet.transport(), Bth::size, packet.opcode.payload_offset - Bth::size));
    sighting.payload = packet.is_cut() ? 0 : crc32_of(packet.payload());
    sighting.length = static_cast<std::uint32_t>(packet.transport_length());
    sighting.dest_qp = packet.dest_qp;
    sighting.psn = packet.psn;
    sighting.source_port = envelope.source_port;
    sighting.ip_identification = envelope.ip_identification;
    sighting.opcode = packet.opcode.code;
    sighting.traffic_class = packet.traffic_class;
    sighting.hop_limit = envelope.hop_limit;
    sighting.priority = packet.priority;
    sighting.is_marked =
        packet.is_infiniband() ? packet.get(Bth::fecn) == true : is_congestion_mark(packet.traffic_class);
    sighting.is_cut = packet.is_cut();
    sighting.is_damaged = latest_damaged_ == on.frame || packet.icrc == IcrcStatus::bad;
    sighting.is_copy = event.copy_of != 0;
    sighting.was_answered = answered_early_ == on.frame;
    sighting.is_resend = event.resends.has_value();
    sighting.is_mad = packet.is_mad();
    sighting.is_answer = sighting.is_mad && latest_answer_ == on.frame;
    sighting.flow = event.owner.flow;
    if (sighting.flow) facts_of(*sighting.flow).dest_qp = packet.dest_qp;
}

Sightings::FlowFacts& Sightings::facts_of(FlowId flow) {
    flows_.resize(std::max<std::size_t>(flows_.size(), raw(flow) + 1));
    return flows_[raw(flow)];
}

void Sightings::joined(FlowId flow, ConnectionId connection) {
    const FlowId first = first_flows_.try_emplace(connection, flow).first->second;
    if (first == flow || facts_of(first).peer) return;
    facts_of(first).peer = flow;
    facts_of(flow).peer = first;
}

std::optional<Qpn> Sightings::source_qp_of(const Sighting& sighting) const {
    const auto peer = sighting.flow ? flows_[raw(*sighting.flow)].peer : std::nullopt;
    return peer ? flows_[raw(*peer)].dest_qp : std::nullopt;
}

void Sightings::answered(FrameNumber request, FrameNumber answer) {
    latest_answer_ = answer;
    const auto found = std::ranges::lower_bound(all_, request, {}, &Sighting::frame);
    if (found == all_.end()) {
        answered_early_ = request;
    } else if (found->frame == request) {
        found->was_answered = true;
    }
}

/// A packet with one flipped bit comes as it was sent, so only the finding tells of the damage.
void Sightings::suspected(const Finding& finding) {
    if (finding.rule == &rules::icrc_mismatch) latest_damaged_ = finding.frame;
}

}  // namespace rdmascope
