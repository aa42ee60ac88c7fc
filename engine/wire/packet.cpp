#include "engine/wire/packet.hpp"

#include <bit>

#include "engine/wire/other_traffic.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t ethernet_fcs_size = 4;

/// Copying it takes a few moves. Were it const, g++ would clear a packet with a string instruction that is slow to
/// start.
constinit Packet blank_packet;

/// For headers before the BTH, which unwrap() has found whole.
template <typename Header>
View<Header> view_at(const Packet& packet, std::size_t at) {
    return View<Header>{packet.frame.subspan(at).template first<Header::size>()};
}

/// Where each length field says that the packet ends. A framing has one or two of them.
struct ClaimedEnds {
    std::optional<std::size_t> lrh;
    std::optional<std::size_t> network;
    std::optional<std::size_t> udp;

    std::size_t outer() const { return lrh.value_or(network.value_or(0)); }
    std::size_t inner() const { return udp.value_or(network.value_or(outer())); }
};

void read_lrh(Packet& packet, ClaimedEnds& ends) {
    const auto lrh = view_at<Lrh>(packet, packet.lrh_at());
    packet.source = Address{lrh[Lrh::source]};
    packet.destination = Address{lrh[Lrh::destination]};
    packet.priority = lrh[Lrh::service_level];
    packet.faults.link_version = lrh[Lrh::link_version];
    ends.lrh.emplace(packet.lrh_at() + std::size_t{4} * lrh[Lrh::packet_words]);
}

void read_ipv4(Packet& packet, ClaimedEnds& ends) {
    const auto ip = view_at<Ipv4>(packet, packet.network_at);
    const Bytes header = packet.frame.first(packet.udp_at()).subspan(packet.network_at);
    packet.source = Address{Gid::from(ip[Ipv4::source])};
    packet.destination = Address{Gid::from(ip[Ipv4::destination])};
    packet.traffic_class = ip[Ipv4::traffic_class];
    ends.network.emplace(packet.network_at + ip[Ipv4::total_length]);

    EnvelopeFaults& faults = packet.faults;
    if (ip[Ipv4::version] != 4) faults.ip_version = ip[Ipv4::version];
    if (ip[Ipv4::header_words] < Ipv4::size / 4) faults.ipv4_header_words = ip[Ipv4::header_words];
    faults.ip_option_bytes = static_cast<std::uint8_t>(header.size() - Ipv4::size);
    faults.may_fragment = !ip[Ipv4::dont_fragment];
    const std::uint16_t expected = ipv4_checksum_of(header);
    const bool other_zero = expected == 0 && ip[Ipv4::checksum] == 0xFFFF;  // ones' complement has two
    if (!other_zero) faults.ipv4_checksum = ip[Ipv4::checksum] ^ expected;
}

void read_grh(Packet& packet, ClaimedEnds& ends) {
    const auto grh = view_at<Grh>(packet, packet.network_at);
    packet.source = Address{Gid::from(grh[Grh::source])};
    packet.destination = Address{Gid::from(grh[Grh::destination])};
    packet.traffic_class = grh[Grh::traffic_class];
    ends.network.emplace(packet.network_at + Grh::size + grh[Grh::payload_length]);

    if (grh[Grh::version] != 6) packet.faults.ip_version = grh[Grh::version];
    if (packet.is_roce_v2()) {
        packet.faults.ip_option_bytes = static_cast<std::uint8_t>(packet.udp_at() - packet.network_at - Ipv6::size);
    } else if (grh[Grh::next_header] != IpProtocol::bth) {
        packet.faults.grh_next_header = grh[Grh::next_header];
    }
}

void read_udp(Packet& packet, ClaimedEnds& ends) {
    const auto udp = view_at<Udp>(packet, packet.udp_at());
    packet.source_port = udp[packet.faults.ports_swapped ? Udp::destination_port : Udp::source_port];
    ends.udp.emplace(packet.udp_at() + udp[Udp::length]);
    // The IP length of a first fragment speaks of the fragment alone.
    if (packet.faults.more_fragments && ends.network < ends.udp) ends.network = ends.udp;
}

/// Settles where the packet ends. A valid ICRC outranks the length fields, and they outrank the size of
/// the frame, which may have been padded or cut.
void find_end(Packet& packet, const ClaimedEnds& ends, bool snapped) {
    const std::size_t bth_end = packet.bth_at + Bth::size;
    const std::size_t size = packet.frame.size();
    packet.end = ends.outer() > size && ends.inner() <= size ? ends.inner() : ends.outer();
    if (size < bth_end) return;

    const std::uint32_t headers_crc = crc32_of(IcrcHeaders{packet.frame, packet}.bytes());
    // Where payloads are alike or cut off, the ICRC adds nothing to the 32 bits of that CRC, which are too few.
    const auto bth_word = [&](const FieldInfo& first) {
        return static_cast<std::uint32_t>(load_be(packet.frame.subspan(packet.bth_at + first.offset, 4)));
    };
    packet.fingerprint =
        std::uint64_t{headers_crc} << 32 | (std::rotl(bth_word(Bth::fecn), 16) ^ bth_word(Bth::ack_request));
    const auto icrc_error_at = [&](std::size_t end) -> std::optional<std::uint32_t> {
        if (end > size || end < bth_end + icrc_size) return std::nullopt;
        const Bytes behind_bth = packet.frame.first(end).subspan(bth_end);
        return crc32_of(behind_bth.first(behind_bth.size() - icrc_size), headers_crc) ^
               load_le(behind_bth.last(icrc_size));
    };

    auto error = icrc_error_at(packet.end);
    if (error != 0U) {
        const std::size_t frame_end = snapped ? 0 : size;
        const std::size_t trailer = std::min(frame_end, packet.is_infiniband() ? vcrc_size : ethernet_fcs_size);
        for (const std::size_t end : {ends.inner(), frame_end, frame_end - trailer}) {
            if (end == packet.end || icrc_error_at(end) != 0U) continue;
            packet.end = end;
            error = 0;
            break;
        }
    }
    if (!error) return;
    packet.faults.icrc = *error;
    packet.icrc = *error == 0 ? IcrcStatus::good : IcrcStatus::bad;
    packet.fingerprint ^= load_le(packet.frame.subspan(packet.icrc_at(), icrc_size)) ^ std::rotl(*error, 7);
}

void compare_lengths(Packet& packet, const ClaimedEnds& ends) {
    const auto excess = [&](std::optional<std::size_t> end) {
        return static_cast<std::int32_t>(end.value_or(packet.end)) - static_cast<std::int32_t>(packet.end);
    };
    packet.faults.lrh_length = excess(ends.lrh);
    packet.faults.network_length = excess(ends.network);
    packet.faults.udp_length = excess(ends.udp);
}

void check_vcrc(Packet& packet) {
    const Bytes vcrc = clip(packet.frame, packet.end, vcrc_size);
    // Sniffers that do not see the VCRC leave it out, or leave zeros in its place.
    if (packet.icrc == IcrcStatus::unchecked || vcrc.size() < vcrc_size || load_le(vcrc) == 0) return;
    packet.faults.vcrc =
        static_cast<std::uint16_t>(load_le(vcrc) ^ vcrc_of(packet.frame.first(packet.end).subspan(packet.lrh_at())));
}

void read_bth(Packet& packet, View<Bth> bth) {
    packet.has_bth = true;
    packet.opcode = info(bth[Bth::opcode]);
    packet.dest_qp = bth[Bth::dest_qp];
    packet.psn = bth[Bth::psn];
    packet.pkey = bth[Bth::pkey];
    packet.pad_count = bth[Bth::pad_count];
    packet.ack_request = bth[Bth::ack_request];
}

/// False if it is no RDMA after all.
bool read_packet(Packet& packet, const Unwrapped& found, bool snapped) {
    packet.framing = found.layout.framing;
    packet.network_at = found.layout.network_at;
    packet.bth_at = found.layout.bth_at;
    packet.frame = found.bytes;
    if (found.ethernet_at) packet.ethernet_at.emplace(*found.ethernet_at);
    packet.priority = found.priority;
    packet.segment = found.segment;
    ClaimedEnds ends;
    if (packet.is_infiniband()) read_lrh(packet, ends);
    if (packet.framing == Framing::roce_v2_ipv4) {
        read_ipv4(packet, ends);
    } else if (packet.framing != Framing::ib_local) {
        read_grh(packet, ends);
    }
    if (packet.is_roce_v2()) {
        packet.faults.wrong_ethertype = found.wrong_ethertype;
        packet.faults.more_fragments = found.more_fragments;
        packet.faults.ports_swapped = found.ports_swapped;
        read_udp(packet, ends);
    }

    find_end(packet, ends, snapped);
    compare_lengths(packet, ends);
    if (packet.is_infiniband()) check_vcrc(packet);
    if (const auto bth = packet.header<Bth>()) read_bth(packet, *bth);
    if (packet.icrc == IcrcStatus::good || !packet.is_roce_v2()) [[likely]]
        return true;

    // Any UDP traffic may happen to use port 4791. If that is only its source port, it takes a valid ICRC to be RoCE.
    if (packet.faults.ports_swapped) return false;
    return is_default_pkey(packet.pkey) || !is_other_protocol(clip(clip(packet.frame, 0, packet.end), packet.udp_at()));
}

}  // namespace

// As one function that builds its result in place, it copies no half-written structure, which stalls the processor.
[[gnu::flatten]] std::optional<Packet> decode(const Frame& frame, std::size_t start) {
    std::optional<Packet> packet{blank_packet};
    const auto found = unwrap(frame.link, frame.bytes, start);
    if (!found || !read_packet(*packet, *found, frame.cut_off > 0)) packet.reset();
    return packet;
}

Envelope Packet::envelope() const {
    Envelope envelope{.framing = framing,
                      .source = source.gid().value_or(Gid{}),
                      .destination = destination.gid().value_or(Gid{}),
                      .traffic_class = traffic_class};
    if (ethernet_at) {
        const auto ethernet = view_at<Ethernet>(*this, *ethernet_at);
        std::ranges::copy(ethernet[Ethernet::source], envelope.source_mac.begin());
        std::ranges::copy(ethernet[Ethernet::destination], envelope.destination_mac.begin());
    }
    if (is_infiniband()) {
        const auto lrh = view_at<Lrh>(*this, lrh_at());
        envelope.source_lid = lrh[Lrh::source];
        envelope.destination_lid = lrh[Lrh::destination];
        envelope.virtual_lane = lrh[Lrh::virtual_lane];
        envelope.service_level = lrh[Lrh::service_level];
    }
    if (framing == Framing::roce_v2_ipv4) {
        const auto ip = view_at<Ipv4>(*this, network_at);
        envelope.hop_limit = ip[Ipv4::ttl];
        envelope.ip_identification = ip[Ipv4::identification];
    } else if (framing != Framing::ib_local) {
        const auto grh = view_at<Grh>(*this, network_at);
        envelope.flow_label = grh[Grh::flow_label];
        envelope.hop_limit = grh[Grh::hop_limit];
    }
    if (is_roce_v2()) envelope.source_port = source_port;
    return envelope;
}

}  // namespace rdmascope
