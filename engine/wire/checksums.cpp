#include "engine/wire/checksums.hpp"

#include <isa-l/crc.h>

#include <cstring>

namespace rdmascope {
namespace {

constexpr auto vcrc_table = [] {
    constexpr unsigned reflected_polynomial = 0xD008;
    std::array<std::uint16_t, 256> table{};
    for (unsigned byte = 0; byte < table.size(); ++byte) {
        unsigned crc = byte;
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * reflected_polynomial);
        table[byte] = static_cast<std::uint16_t>(crc);
    }
    return table;
}();

constexpr void mask_fields(MutableBytes headers, const Layout& layout) {
    IcrcHeaders::for_each_masked_field(
        layout, [&](const FieldInfo& field, std::size_t at) { field.store(headers.subspan(at), field.all_ones()); });
}

/// The bits that are ones in the ICRC's input, for IPv4 without options.
constexpr auto usual_mask = [] {
    std::array<Byte, IcrcHeaders::prefix_size + Ipv4::size + Udp::size + Bth::size> mask{};
    std::fill_n(mask.begin(), IcrcHeaders::prefix_size, Byte{0xFF});
    mask_fields(mask, {Framing::roce_v2_ipv4, 0, Ipv4::size + Udp::size});
    return mask;
}();

std::uint16_t folded_checksum(std::uint64_t sum) {
    while (sum > 0xFFFF) sum = (sum & 0xFFFF) + (sum >> 16);
    return static_cast<std::uint16_t>(~sum);
}

}  // namespace

std::uint32_t crc32_of(Bytes bytes, std::uint32_t before) {
    return bytes.empty() ? before : crc32_gzip_refl(before, bytes.data(), bytes.size());
}

std::uint16_t vcrc_of(Bytes packet) {
    unsigned crc = 0xFFFF;
    for (const Byte byte : packet) crc = (crc >> 8) ^ vcrc_table[(crc ^ byte) & 0xFF];
    return static_cast<std::uint16_t>(~crc);
}

std::uint16_t internet_checksum_of(Bytes bytes, std::size_t skipped) {
    std::uint64_t sum = 0;
    for (std::size_t at = 0; at + 2 <= bytes.size(); at += 2) {
        if (at != skipped) sum += load_be(bytes.subspan(at, 2));
    }
    return folded_checksum(sum);
}

std::uint16_t ipv4_checksum_of(Bytes header) {
    if (header.size() != Ipv4::size) return internet_checksum_of(header, Ipv4::checksum.offset);
    // This runs for every packet. Words of 32 bits fold to the same sum, with half the loads.
    std::uint64_t sum = 0;
#pragma GCC unroll 5
    for (std::size_t at = 0; at < Ipv4::size; at += 4) sum += load_be(header.subspan(at, 4));
    return folded_checksum(sum - Ipv4::checksum.load(header));
}

// NOLINTNEXTLINE(*-member-init): this runs for every packet, and writes all that bytes() shows
IcrcHeaders::IcrcHeaders(Bytes frame, const Layout& layout)
    : size_{prefix_size + layout.bth_at + Bth::size - layout.network_at} {
    if (layout.framing == Framing::roce_v2_ipv4 && size_ == usual_mask.size() && layout.network_at >= prefix_size) {
        // All at once, since the CRC's wide loads would wait for stores of single bytes. The mask covers the prefix.
        std::array<Byte, usual_mask.size()> masked{};
        std::memcpy(masked.data(), &frame[layout.network_at - prefix_size], masked.size());
        for (std::size_t at = 0; at < masked.size(); ++at) masked[at] |= usual_mask[at];
        std::memcpy(bytes_.data(), masked.data(), masked.size());
        return;
    }
    if (layout.framing == Framing::ib_local) {
        copy_bytes(frame.subspan(layout.lrh_at(), prefix_size), bytes_);
    } else {
        std::fill_n(bytes_.begin(), prefix_size, Byte{0xFF});
    }
    copy_bytes(frame.subspan(layout.network_at, size_ - prefix_size), MutableBytes{bytes_}.subspan(prefix_size));
    mask_fields(bytes_, layout);
}

std::uint32_t icrc_of(Bytes frame, const Layout& layout, std::size_t icrc_at) {
    const Bytes behind_bth = frame.first(icrc_at).subspan(layout.bth_at + Bth::size);
    return crc32_of(behind_bth, crc32_of(IcrcHeaders{frame, layout}.bytes()));
}

}  // namespace rdmascope
