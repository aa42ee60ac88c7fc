#include "engine/comparison/sightings.hpp"

namespace rdmascope {

void Sightings::packet(const PacketEvent& event) {
    IndexBuilder::packet(event);
    const Observed& on = event.observed;
    const Packet& packet = on.packet;
    if (!packet.has_bth) return;
    const auto [route, is_new] =
        route_indexes_.try_emplace({packet.source, packet.destination}, static_cast<std::uint32_t>(routes_.size()));
    if (is_new) routes_.push_back(route->first);

    const Envelope envelope = packet.envelope();
    Sighting& sighting = all_.emplace_back(Sighting{{on.frame, on.time}, &index()[on.frame], route->second});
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
    sighting.is_cut = packet.is_cut();
}

void Sightings::finish(const Analyser& analyser) {
    const ConnectionTable& table = analyser.table();
    finished_ = take_index(table);
    for (std::uint32_t flow = 0; flow < table.flow_count(); ++flow) is_paired_.push_back(table[FlowId{flow}].peer != nullptr);
    start = analyser.totals().start;
    end = analyser.totals().end;
}

}  // namespace rdmascope
