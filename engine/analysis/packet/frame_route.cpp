#include "engine/analysis/packet/frame_route.hpp"

namespace rdmascope {
namespace {

std::uint8_t hop_limit_in(Bytes frame, const Layout& layout) {
    if (layout.framing == Framing::ib_local) return 0;
    const Bytes header = clip(frame, layout.network_at);
    return (layout.framing == Framing::roce_v2_ipv4 ? peek(header, Ipv4::ttl) : peek(header, Grh::hop_limit))
        .value_or(0);
}

void read_macs(FrameRoute& route, Bytes frame, std::optional<std::size_t> ethernet_at) {
    const auto ethernet = ethernet_at ? View<Ethernet>::at(frame, *ethernet_at) : std::nullopt;
    if (!ethernet) return;
    std::ranges::copy((*ethernet)[Ethernet::source], route.source_mac.emplace().begin());
    std::ranges::copy((*ethernet)[Ethernet::destination], route.destination_mac.emplace().begin());
}

}  // namespace

FrameRoute FrameRoute::of(const Observed& on) {
    const Packet& packet = on.packet;
    FrameRoute route{.at = {on.frame, on.time},
                     .vlan = packet.segment.vlan,
                     .hop_limit = hop_limit_in(packet.frame, packet),
                     .framing = packet.framing};
    // Two QPs of one host use one MAC, so the MACs say nothing there.
    if (packet.source != packet.destination) read_macs(route, packet.frame, packet.ethernet_at);
    return route;
}

FrameRoute FrameRoute::of(const Innermost& innermost, const Layout& ip, const Moment& at) {
    const Unwrapped& found = innermost.found;
    FrameRoute route{
        .at = at, .vlan = found.segment.vlan, .hop_limit = hop_limit_in(found.bytes, ip), .framing = ip.framing};
    read_macs(route, found.bytes, found.ethernet_at);
    return route;
}

}  // namespace rdmascope
