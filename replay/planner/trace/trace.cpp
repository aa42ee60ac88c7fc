#include "replay/planner/trace/trace.hpp"

#include <fmt/format.h>

#include "engine/base/errors.hpp"

namespace rdmascope::replay {

void PacketCounts::add(FrameNumber frame, bool is_ours, std::size_t size, bool is_cut) {
    if (all++ == 0) first_frame = frame;
    if (!is_ours) return;
    ++ours;
    if (is_cut && cut++ == 0) first_cut = frame;
    if (size <= largest_size) return;
    largest_size = size;
    largest = frame;
}

bool Trace::is_our_direction(const Address& sender, const Address& receiver) const {
    return receiver == peer && hosts.client_ids.contains(sender);
}

PacketReader::PacketReader(const Trace& trace, Detail detail)
    : trace_{trace},
      packets_{trace.index->packets, detail},
      records_{trace.index->index},
      marks_{trace.index->marks},
      errors_{trace.index->errors} {}

std::optional<TracePacket> PacketReader::next() {
    std::optional<TracePacket> packet = packets_.next();
    for (; packet; packet = packets_.next()) {
        complete(*packet);
        if (trace_.chosen.empty() || (packet->connection && trace_.chosen.contains(*packet->connection))) break;
    }
    if (packet) ++count_;
    return packet;
}

void PacketReader::complete(TracePacket& packet) {
    const PacketRecord& record = records_[packet.frame];
    packet.connection = record.connection();
    packet.psn = record.relative_psn;
    packet.fate = record.fate;
    packet.starts_retry = record.starts_retry;
    packet.is_retransmission = record.is_retransmission;

    const FrameMark mark = marks_[packet.frame];
    packet.mirror_copies = mark.mirror_copies;
    packet.settles_psns = mark.settles_psns;
    packet.is_final = packet.body.mad() ? std::ranges::binary_search(trace_.index->ends_of_transactions, packet.frame)
                                        : mark.ends_connection;

    if (packet.frame >= trace_.index->errors.size()) return;
    const PacketErrors errors = errors_[packet.frame];
    packet.is_malformed = errors.is_malformed;
    if (errors.has_wrong_ipv4_checksum) packet.faults.edit().ipv4_checksum = 1;
    if (errors.has_wrong_icrc) packet.faults.edit().icrc = 1;
}

std::vector<TracePacket> all_packets_of(const Trace& trace) {
    std::vector<TracePacket> packets;
    for (PacketReader reader{trace, Detail::whole_packets}; auto packet = reader.next();)
        packets.push_back(std::move(*packet));
    return packets;
}

void keep_connections(Trace& trace, std::span<const ConnectionId> wanted) {
    for (const ConnectionId id : wanted) {
        if (raw(id) >= trace.connections.size())
            throw InputError{fmt::format("the capture has no connection {}; 'rdmascope check' lists them", raw(id))};
        const auto& [one, other] = trace.connections[raw(id)].ends;
        if (!trace.is_our_direction(one.address, other.address) && !trace.is_our_direction(other.address, one.address))
            throw InputError{fmt::format("connection {} is between other hosts; add --as {} --with {}", raw(id),
                                         to_string(one.address), to_string(other.address))};
    }
    trace.chosen = {wanted.begin(), wanted.end()};
    trace.hosts.left_out = {};
    PacketCounts counts;
    for (PacketReader reader{trace, Detail::outlines}; const auto packet = reader.next();)
        counts.add(packet->frame, packet->is_ours, packet->body.size(), packet->is_cut());
    trace.packets = counts;
}

}  // namespace rdmascope::replay
