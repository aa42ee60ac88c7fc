#include "engine/wire/icrc_diagnosis.hpp"

#include <fmt/format.h>

#include <bit>

namespace rdmascope {
namespace {

using Prefix = IcrcMistakes::Prefix;

/// Takes the CRC register back over one zero byte. A difference between two CRCs, taken back to the
/// byte that caused it, is that byte's own difference.
constexpr std::uint32_t rewind_byte(std::uint32_t difference) {
    constexpr std::uint32_t reflected_polynomial = 0xEDB88320;
    for (int bit = 0; bit < 8; ++bit) {
        difference = difference >> 31 != 0 ? (difference ^ reflected_polynomial) << 1 | 1 : difference << 1;
    }
    return difference;
}

constexpr auto rewind_table = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t top = 0; top < table.size(); ++top) table[top] = rewind_byte(top << 24);
    return table;
}();

std::uint32_t rewind(std::uint32_t difference, std::size_t bytes) {
    while (bytes-- > 0) difference = difference << 8 ^ rewind_table[difference >> 24];
    return difference;
}

std::uint32_t icrc_seen(const Packet& packet) {
    return static_cast<std::uint32_t>(load_le(packet.frame.subspan(packet.icrc_at(), icrc_size)));
}

/// Names the header and field that hold the flipped bit.
void locate_bit(const Packet& packet, IcrcDiagnosis& found) {
    const std::size_t offset = found.place.offset;
    const auto search = [&]<typename Header>(Header, std::size_t at, std::string_view name = Header::name) {
        if (offset < at || offset >= at + Header::size) return;
        found.header = name;
        const std::size_t bit = (offset - at) * 8 + static_cast<std::size_t>(std::countl_zero(found.bit));
        for (const FieldInfo& field : Header::fields) {
            if (bit >= field.first_bit() && bit < field.first_bit() + field.bits) found.field = field.name;
        }
    };
    found.header = offset < packet.bth_at ? "IP options" : "payload";
    if (offset >= packet.payload_at() + packet.payload_length()) found.header = "padding";
    if (packet.is_infiniband()) search(Lrh{}, packet.lrh_at());
    if (packet.framing == Framing::roce_v2_ipv4) {
        search(Ipv4{}, packet.network_at);
    } else if (packet.framing != Framing::ib_local) {
        search(Grh{}, packet.network_at, packet.is_roce_v2() ? "IPv6" : Grh::name);
    }
    if (packet.is_roce_v2()) search(Udp{}, packet.udp_at());
    search(Bth{}, packet.bth_at);
    for_each_extension_header([&]<typename Header>(Header header) {
        if (packet.opcode.has<Header>()) search(header, packet.bth_at + packet.opcode.offset_of<Header>());
    });
    if (offset >= packet.icrc_at()) {
        found.header = "ICRC itself";
        found.field = {};
    }
}

bool find_flipped_bit(const Packet& packet, IcrcDiagnosis& found) {
    const auto flipped = [&](std::size_t offset, std::uint32_t bit) {
        found.cause = IcrcCause::flipped_bit;
        found.place = {offset, 1};
        found.bit = static_cast<std::uint8_t>(bit);
        locate_bit(packet, found);
        return true;
    };
    std::uint32_t difference = packet.faults.icrc;
    if (std::has_single_bit(difference)) {
        const auto byte = static_cast<std::size_t>(std::countr_zero(difference)) / 8;
        return flipped(packet.icrc_at() + byte, difference >> 8 * byte);
    }
    const std::size_t first = packet.framing == Framing::ib_local ? packet.lrh_at() : packet.network_at;
    for (std::size_t offset = packet.icrc_at(); offset-- > first;) {
        difference = rewind(difference, 1);
        if (difference <= 0xFF && std::has_single_bit(difference)) return flipped(offset, difference);
    }
    return false;
}

template <typename Header>
bool find_rewrite(const Packet& packet, const Field<Header, std::uint16_t>& field, std::size_t header_at,
                  IcrcDiagnosis& found) {
    const ByteRange place = field.within(header_at);
    const std::uint32_t change = rewind(packet.faults.icrc, packet.icrc_at() - place.offset);
    if (change > 0xFFFF) return false;
    found.cause = IcrcCause::rewritten_field;
    found.place = place;
    found.header = Header::name;
    found.field = field.name;
    found.value = static_cast<std::uint16_t>(field.load(packet.frame.subspan(header_at)));
    found.original = found.value ^ __builtin_bswap16(static_cast<std::uint16_t>(change));
    return true;
}

/// The CRC of the headers through the BTH, as a sender with these mistakes computes it.
std::optional<std::uint32_t> mistaken_headers_crc(const Packet& packet, const IcrcMistakes& mistakes) {
    constexpr std::size_t prefix_size = IcrcHeaders::prefix_size;
    ByteVector input = to_vector(IcrcHeaders{packet.frame, packet}.bytes());
    unsigned bit = 1;
    IcrcHeaders::for_each_masked_field(packet, [&](const FieldInfo& field, std::size_t at) {
        const MutableBytes header = MutableBytes{input}.subspan(at);
        if (mistakes.masked_with_zeros) field.store(header, 0);
        if ((mistakes.unmasked & bit) != 0)
            field.store(header, field.load(packet.frame.subspan(packet.network_at + at - prefix_size)));
        bit <<= 1;
    });
    if (mistakes.unmasked >= bit) return std::nullopt;

    constexpr std::array<Byte, prefix_size> zeros{};
    constexpr std::array<Byte, prefix_size> ones{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
    const auto behind = [&](Bytes prefix) { return crc32_of(clip(input, prefix_size), crc32_of(prefix)); };
    switch (mistakes.prefix) {
        case Prefix::right: return crc32_of(input);
        case Prefix::missing: return behind({});
        case Prefix::zeros: return behind(zeros);
        case Prefix::ones_for_lrh: return behind(ones);
        case Prefix::unmasked_lrh:
            if (!packet.is_infiniband()) return std::nullopt;
            return behind(packet.frame.subspan(packet.lrh_at(), Lrh::size));
        case Prefix::ethernet_header:
            if (!packet.ethernet_at) return std::nullopt;
            return behind(packet.frame.first(packet.network_at).subspan(*packet.ethernet_at));
    }
    return std::nullopt;
}

/// Searches the mistakes in the headers for the CRC `wanted`. Subsets of the masked fields come in rising
/// order, so a field that holds ones anyway is never blamed.
bool find_header_mistakes(const Packet& packet, std::uint32_t wanted, IcrcMistakes& mistakes) {
    for (auto prefix = raw(Prefix::right); prefix <= raw(Prefix::ethernet_header); ++prefix) {
        mistakes.prefix = Prefix{prefix};
        mistakes.masked_with_zeros = false;
        for (mistakes.unmasked = 0; const auto crc = mistaken_headers_crc(packet, mistakes); ++mistakes.unmasked) {
            if (crc == wanted) return true;
        }
        mistakes.unmasked = 0;
        mistakes.masked_with_zeros = true;
        if (mistaken_headers_crc(packet, mistakes) == wanted) return true;
    }
    return false;
}

bool find_miscalculation(const Packet& packet, IcrcDiagnosis& found) {
    const std::uint32_t headers_crc = crc32_of(IcrcHeaders{packet.frame, packet}.bytes());
    for (unsigned choice = 0; choice < 8; ++choice) {
        IcrcMistakes mistakes{
            .pad_left_out = (choice & 4) != 0, .bytes_swapped = (choice & 1) != 0, .not_inverted = (choice & 2) != 0};
        if (mistakes.pad_left_out && (packet.pad_count == 0 || !packet.pad_fits())) break;

        const Bytes covered =
            packet.transport().first(packet.transport_length() - (mistakes.pad_left_out ? packet.pad_count : 0U));
        const Bytes behind_bth = covered.subspan(Bth::size);
        std::uint32_t seen = mistakes.bytes_swapped ? in_wire_order(icrc_seen(packet)) : icrc_seen(packet);
        if (mistakes.not_inverted) seen = ~seen;
        const std::uint32_t wanted = headers_crc ^ rewind(seen ^ crc32_of(behind_bth, headers_crc), behind_bth.size());
        if (find_header_mistakes(packet, wanted, mistakes)) {
            found.cause = IcrcCause::miscalculated;
            found.mistakes = mistakes;
            return true;
        }
    }
    return false;
}

std::string describe_mistakes(const IcrcMistakes& mistakes, Framing framing) {
    constexpr auto prefixes = std::to_array<std::string_view>({
        "",
        "with no 0xFF prefix (8 bytes stand before the network header)",
        "with zeros in place of the 8-byte 0xFF prefix",
        "with 0xFF in place of the LRH, which is right only with a GRH",
        "over the LRH as it is, in place of the 8-byte 0xFF prefix",
        "over the Ethernet header, in place of the 8-byte 0xFF prefix",
    });
    std::vector<std::string> parts;
    if (mistakes.prefix != Prefix::right) parts.emplace_back(prefixes.at(raw(mistakes.prefix)));

    std::vector<std::string_view> unmasked;
    unsigned bit = 1;
    IcrcHeaders::for_each_masked_field(Layout{framing}, [&](const FieldInfo& field, std::size_t) {
        if ((mistakes.unmasked & bit) != 0) unmasked.push_back(field.name);
        bit <<= 1;
    });
    if (!unmasked.empty()) parts.push_back(fmt::format("with {} left unmasked", fmt::join(unmasked, ", ")));
    if (mistakes.masked_with_zeros) parts.emplace_back("with zeros, not ones, in the masked fields");
    if (mistakes.pad_left_out) parts.emplace_back("with the pad bytes left out");
    if (mistakes.not_inverted) parts.emplace_back("without the final inversion");
    if (mistakes.bytes_swapped) parts.emplace_back("with its bytes swapped (the least significant goes first)");
    return fmt::format("That is the CRC {}.", fmt::join(parts, " and "));
}

}  // namespace

IcrcDiagnosis diagnose_icrc(const Packet& packet) {
    IcrcDiagnosis found{.framing = packet.framing, .place = {packet.icrc_at(), icrc_size}};
    if (icrc_seen(packet) == 0) {
        found.cause = IcrcCause::zero;
        return found;
    }
    if (packet.is_roce_v2() && find_rewrite(packet, Udp::source_port, packet.udp_at(), found)) return found;
    if (packet.framing == Framing::roce_v2_ipv4 && find_rewrite(packet, Ipv4::identification, packet.network_at, found))
        return found;
    // Mistakes come first: an unmasked field that differs from ones in a single bit looks like a flip.
    if (!find_miscalculation(packet, found)) find_flipped_bit(packet, found);
    return found;
}

std::string describe(const IcrcDiagnosis& diagnosis) {
    switch (diagnosis.cause) {
        case IcrcCause::zero: return "The sender or the sniffer did not fill it in.";
        case IcrcCause::flipped_bit:
            return fmt::format("One flipped bit explains it: bit {} ({:#04x}) of frame byte {}, in the {}{}{}.",
                               std::countr_zero(diagnosis.bit), diagnosis.bit, diagnosis.place.offset, diagnosis.header,
                               diagnosis.field.empty() ? "" : " ", diagnosis.field);
        case IcrcCause::rewritten_field:
            return fmt::format(
                "It verifies with {0} {1} {2} ({2:#06x}), so that was rewritten to {3} after the sender computed "
                "it{4}.",
                diagnosis.header, diagnosis.field, diagnosis.original, diagnosis.value,
                std::popcount(unsigned{diagnosis.original} ^ diagnosis.value) == 1 ? ", or had one bit flipped" : "");
        case IcrcCause::miscalculated: return describe_mistakes(diagnosis.mistakes, diagnosis.framing);
        case IcrcCause::unknown: break;
    }
    return "No single bit, rewritten field or common mistake explains it.";
}

}  // namespace rdmascope
