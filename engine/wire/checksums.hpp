// The ICRC, the VCRC and the IPv4 header checksum.
#pragma once

#include "engine/wire/transport_headers.hpp"
#include "engine/wire/unwrap.hpp"

namespace rdmascope {

inline constexpr std::size_t icrc_size = 4;
inline constexpr std::size_t vcrc_size = 2;

/// The Ethernet CRC-32, carrying on from the CRC of the bytes before.
std::uint32_t crc32_of(Bytes bytes, std::uint32_t before = 0);

/// Over a native InfiniBand packet, from its LRH through its ICRC.
std::uint16_t vcrc_of(Bytes packet);

/// The checksum of IP and its protocols. The 16 bits at `skipped` count as zero.
std::uint16_t internet_checksum_of(Bytes bytes, std::size_t skipped = SIZE_MAX);

/// The checksum that an IPv4 header should have, whatever its own field holds.
std::uint16_t ipv4_checksum_of(Bytes header);

/// The start of an ICRC's input: the headers through the BTH, with ones in every field that may change
/// on the way. Eight bytes stand before the IP header or GRH: the LRH, or ones in its place.
class IcrcHeaders {
public:
    static constexpr std::size_t prefix_size = Lrh::size;

    /// `frame` must hold the whole BTH.
    IcrcHeaders(Bytes frame, const Layout& layout);

    Bytes bytes() const { return Bytes{bytes_}.first(size_); }

    /// Calls `visit(field, at)` for each masked field, whose header lies at `at` in bytes().
    template <typename Visitor>
    [[gnu::always_inline]] static constexpr void for_each_masked_field(const Layout& layout, Visitor visit) {
        const std::size_t bth_at = prefix_size + layout.bth_at - layout.network_at;
        if (layout.framing == Framing::ib_local) {
            visit(Lrh::virtual_lane, 0);
        } else if (layout.framing == Framing::roce_v2_ipv4) {
            visit(Ipv4::traffic_class, prefix_size);
            visit(Ipv4::ttl, prefix_size);
            visit(ip_checksum, prefix_size);
        } else {
            visit(Grh::traffic_class, prefix_size);
            visit(Grh::flow_label, prefix_size);
            visit(Grh::hop_limit, prefix_size);
        }
        if (layout.is_roce_v2()) visit(udp_checksum, bth_at - Udp::size);
        visit(congestion_byte, bth_at);
    }

private:
    static constexpr FieldInfo ip_checksum{"IPv4 checksum", Ipv4::checksum.offset, Ipv4::checksum.bits};
    static constexpr FieldInfo udp_checksum{"UDP checksum", Udp::checksum.offset, Udp::checksum.bits};
    static constexpr FieldInfo congestion_byte{"BTH byte 4 (FECN, BECN, resv6a)", Bth::fecn.offset, 8};

    std::array<Byte, prefix_size + Ipv6::size + max_ip_option_bytes + Udp::size + Bth::size> bytes_;
    std::size_t size_;
};

/// The ICRC that belongs at `icrc_at`. It goes on the wire least significant byte first.
std::uint32_t icrc_of(Bytes frame, const Layout& layout, std::size_t icrc_at);

}  // namespace rdmascope
