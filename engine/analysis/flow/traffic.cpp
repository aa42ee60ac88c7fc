#include "engine/analysis/flow/traffic.hpp"

namespace rdmascope {

std::uint16_t identification_of(const Packet& packet) {
    if (packet.framing != Framing::roce_v2_ipv4) return 0;
    return peek(clip(packet.frame, packet.network_at), Ipv4::identification).value_or(0);
}

std::uint8_t hop_limit_of(const Packet& packet) {
    if (packet.framing == Framing::ib_local) return 0;
    const Bytes header = clip(packet.frame, packet.network_at);
    return (packet.framing == Framing::roce_v2_ipv4 ? peek(header, Ipv4::ttl) : peek(header, Grh::hop_limit))
        .value_or(0);
}

void IpIdTracker::add(const Packet& packet) {
    const std::uint16_t identification = identification_of(packet);
    varies_ = identification != latest_;
    latest_ = identification;
    if (packets_ < 2) ++packets_;
}

void Traffic::add(const Observed& on) {
    const Packet& packet = on.packet;
    if (packets++ == 0) {
        first = {on.frame, on.time};
        last = on.time;
        framing = packet.framing;
        hop_limit = hop_limit_of(packet);
        priority = packet.priority;
        const FrameRoute route = FrameRoute::of(on);
        source_mac = route.source_mac;
        destination_mac = route.destination_mac;
        vlan = route.vlan;
        if (!packet.is_infiniband()) dscp = dscp_of(packet.traffic_class);
        if (packet.is_roce_v2()) source_port = packet.source_port;
    }
    ip_ids.add(packet);
    largest_payload = std::max(largest_payload, packet.payload_length());
    has_full_packet |= !packet.opcode.ends_message();
    first.time = std::min(first.time, on.time);
    previous = last;
    last = std::max(last, on.time);
    if (packet.is_infiniband()) {
        if (packet.get(Bth::fecn) == true) add_mark(on);
        if (packet.get(Bth::becn) == true) add_cnps({1, {on.frame, on.time}, on.time});
    } else if (is_congestion_mark(packet.traffic_class) && packet.is_roce_v2()) {
        add_mark(on);
    }
}

[[gnu::noinline]] void Traffic::add_mark(const Observed& on) {
    ++congestion_marks;
    if (on.packet.payload_length() == 0) return;
    congestion.edit().marks.add(Moment{on.frame, on.time});
    note_congestion(on.time);
}

[[gnu::noinline]] void Traffic::add_cnps(const Occurrences& more) {
    cnps += more.count;
    congestion.edit().cnps.add(more);
}

void Traffic::note_congestion(Time time) {
    CongestionSigns& signs = congestion.edit();
    signs.latest_slowdown = time;
    if (!signs.pace_before) signs.pace_before = pace;
}

}  // namespace rdmascope
