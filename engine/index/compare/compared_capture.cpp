#include "engine/index/compare/compared_capture.hpp"

namespace rdmascope {

void ComparedCapture::packet(const PacketEvent& event) {
    IndexBuilder::packet(event);
    const Observed& on = event.observed;
    const Packet& packet = on.packet;
    if (!packet.has_bth) return;
    const auto [route, is_new] =
        route_indexes_.try_emplace({packet.source, packet.destination}, static_cast<std::uint32_t>(routes_.size()));
    if (is_new) routes_.push_back(route->first);

    const Envelope envelope = packet.envelope();
    PacketDigest& digest = all_.emplace_back(PacketDigest{{on.frame, on.time}, &index()[on.frame], route->second});
    digest.headers = crc32_of(clip(packet.transport(), Bth::size, packet.opcode.payload_offset - Bth::size));
    digest.payload = packet.is_cut() ? 0 : crc32_of(packet.payload());
    digest.length = static_cast<std::uint32_t>(packet.transport_length());
    digest.dest_qp = packet.dest_qp;
    digest.psn = packet.psn;
    digest.source_port = envelope.source_port;
    digest.ip_identification = envelope.ip_identification;
    digest.opcode = packet.opcode.code;
    digest.traffic_class = packet.traffic_class;
    digest.hop_limit = envelope.hop_limit;
    digest.priority = packet.priority;
    digest.is_cut = packet.is_cut();
}

void ComparedCapture::finish(const Analyser& analyser) {
    const ConnectionTable& table = analyser.table();
    finished_ = take_index(table);
    for (std::uint32_t flow = 0; flow < table.flow_count(); ++flow)
        is_paired_.push_back(table[FlowId{flow}].peer != nullptr);
    start = analyser.totals().start;
    end = analyser.totals().end;
}

}  // namespace rdmascope
