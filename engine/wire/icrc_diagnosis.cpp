#include "engine/wire/icrc_diagnosis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

namespace rdmascope {
namespace {

using Prefix = IcrcMistakes::Prefix;

constexpr std::uint32_t reflected_crc32_polynomial = 0xEDB88320;

/// Takes the CRC register back over one zero byte. A difference between two CRCs, taken back to the
/// byte that caused it, is that byte's own difference.
constexpr std::uint32_t rewind_byte(std::uint32_t difference) {
    for (int bit = 0; bit < 8; ++bit) {
        difference = difference >> 31 != 0 ? (difference ^ reflected_crc32_polynomial) << 1 | 1 : difference << 1;
    }
    return difference;
}

constexpr auto rewind_table = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t top = 0; top < table.size(); ++top) table[top] = rewind_byte(top << 24);
    return table;
}();

constexpr std::uint32_t rewind_one(std::uint32_t difference) {
    return difference << 8 ^ rewind_table[difference >> 24];
}

/// Modulo the CRC's polynomial. The top bit is x^0.
constexpr std::uint32_t multiply(std::uint32_t one, std::uint32_t other) {
    std::uint32_t product = 0;
    for (; one != 0; one <<= 1) {
        product ^= other * (one >> 31);
        other = other >> 1 ^ reflected_crc32_polynomial * (other & 1);
    }
    return product;
}

/// To rewind is to multiply by a negative power of x. These take a difference back over 1, 2, 4... bytes.
constexpr auto rewind_factors = [] {
    std::array<std::uint32_t, 64> factors{rewind_one(0x80000000)};
    for (std::size_t bit = 1; bit < factors.size(); ++bit) factors[bit] = multiply(factors[bit - 1], factors[bit - 1]);
    return factors;
}();

std::uint32_t rewind(std::uint32_t difference, std::size_t bytes) {
    for (; bytes != 0; bytes &= bytes - 1)
        difference = multiply(difference, rewind_factors[static_cast<std::size_t>(std::countr_zero(bytes))]);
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
        difference = rewind_one(difference);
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

/// What a sender puts before the network header. Nothing if the frame does not hold it.
std::optional<Bytes> bytes_of(Prefix prefix, const Packet& packet, Bytes icrc_headers) {
    static constexpr std::array<Byte, IcrcHeaders::prefix_size> zeros{};
    static constexpr std::array<Byte, IcrcHeaders::prefix_size> ones{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
    switch (prefix) {
        case Prefix::right: return icrc_headers.first(IcrcHeaders::prefix_size);
        case Prefix::missing: return Bytes{};
        case Prefix::zeros: return zeros;
        case Prefix::ones_for_lrh: return ones;
        case Prefix::unmasked_lrh:
            if (packet.is_infiniband()) return packet.frame.subspan(packet.lrh_at(), Lrh::size);
            break;
        case Prefix::ethernet_header:
            if (packet.ethernet_at) return packet.frame.first(packet.network_at).subspan(*packet.ethernet_at);
            break;
    }
    return std::nullopt;
}

/// The CRCs of a packet's headers through the BTH, as senders with mistakes compute them. A CRC is linear, so each
/// mistake in a masked field changes it by the same amount, whatever the other mistakes.
class MistakenHeaders {
public:
    explicit MistakenHeaders(const Packet& packet) {
        const IcrcHeaders headers{packet.frame, packet};
        for (auto prefix = raw(Prefix::right); prefix <= raw(Prefix::ethernet_header); ++prefix) {
            if (const auto bytes = bytes_of(Prefix{prefix}, packet, headers.bytes()))
                crcs_.at(prefix) = crc32_of(clip(headers.bytes(), prefix_size), crc32_of(*bytes));
        }

        ByteVector input = to_vector(headers.bytes());
        IcrcHeaders::for_each_masked_field(packet, [&](const FieldInfo& field, std::size_t at) {
            const auto change_for = [&](std::uint64_t value) {
                field.store(MutableBytes{input}.subspan(at), value);
                const std::uint32_t change = crc32_of(input) ^ right_crc();
                field.store(MutableBytes{input}.subspan(at), field.all_ones());
                return change;
            };
            const std::uint64_t sent = field.load(packet.frame.subspan(packet.network_at + at - prefix_size));
            fields_.at(field_count_++) = {change_for(sent), change_for(0), at + field.offset < prefix_size};
        });
    }

    std::uint32_t right_crc() const { return crcs_[raw(Prefix::right)].value_or(0); }

    /// Searches for the CRC `wanted`. Subsets of the masked fields come in rising order, so a field that holds ones
    /// anyway is never blamed.
    bool find(std::uint32_t wanted, IcrcMistakes& mistakes) const {
        for (auto prefix = raw(Prefix::right); prefix <= raw(Prefix::ethernet_header); ++prefix) {
            mistakes.prefix = Prefix{prefix};
            if (const auto crc = crcs_.at(prefix); crc && find_in_fields(wanted ^ *crc, mistakes)) return true;
        }
        return false;
    }

private:
    static constexpr std::size_t prefix_size = IcrcHeaders::prefix_size;
    static constexpr std::size_t max_fields = 5;

    /// How the CRC changes.
    struct MaskedField {
        std::uint32_t unmasked = 0;
        std::uint32_t zeroed = 0;
        bool is_in_prefix = false;
    };

    bool find_in_fields(std::uint32_t change, IcrcMistakes& mistakes) const {
        std::array<std::uint32_t, 1 << max_fields> by_subset{};
        std::uint32_t all_zeroed = 0;
        std::size_t subsets = 1;
        for (MaskedField field : std::span{fields_}.first(field_count_)) {
            if (field.is_in_prefix && mistakes.prefix != Prefix::right) field = {};
            for (std::size_t without = 0; without < subsets; ++without)
                by_subset[subsets + without] = by_subset[without] ^ field.unmasked;
            subsets *= 2;
            all_zeroed ^= field.zeroed;
        }
        const auto subset = static_cast<std::size_t>(std::ranges::find(by_subset, change) - by_subset.begin());
        mistakes.masked_with_zeros = subset >= subsets;
        mistakes.unmasked = static_cast<std::uint8_t>(subset < subsets ? subset : 0);
        return subset < subsets || all_zeroed == change;
    }

    std::array<std::optional<std::uint32_t>, raw(Prefix::ethernet_header) + 1> crcs_;  ///< with the fields masked
    std::array<MaskedField, max_fields> fields_;
    std::size_t field_count_ = 0;
};

bool find_miscalculation(const Packet& packet, IcrcDiagnosis& found) {
    const std::uint32_t right = icrc_seen(packet) ^ packet.faults.icrc;
    if (packet.opcode.operation == Operation::flush && icrc_seen(packet) == crc32_of(packet.transport(), right)) {
        found.cause = IcrcCause::miscalculated;
        found.mistakes.headers_twice = true;
        return true;
    }
    const MistakenHeaders headers{packet};
    const std::uint32_t headers_crc = headers.right_crc();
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
        if (headers.find(wanted, mistakes)) {
            found.cause = IcrcCause::miscalculated;
            found.mistakes = mistakes;
            return true;
        }
    }
    return false;
}

/// The sender may have computed it with the pad bytes or without them.
bool stands_before_pad(const Packet& packet) {
    if (packet.pad_count == 0 || !packet.pad_fits()) return false;
    const std::uint64_t found = load_le(packet.frame.subspan(packet.icrc_at() - packet.pad_count, icrc_size));
    const std::uint32_t without_pad = miscalculated_icrc(packet, {.pad_left_out = true});
    constexpr std::array<Byte, 3> zeros{};
    return found == without_pad || found == crc32_of(Bytes{zeros}.first(packet.pad_count), without_pad);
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
    if (mistakes.headers_twice)
        parts.emplace_back("with the BTH, FETH and RETH taken twice, as Linux Soft-RoCE computes it for a FLUSH");
    if (mistakes.pad_left_out) parts.emplace_back("with the pad bytes left out");
    if (mistakes.not_inverted) parts.emplace_back("without the final inversion");
    if (mistakes.bytes_swapped) parts.emplace_back("with its bytes swapped (the least significant goes first)");
    return fmt::format("That is the CRC {}.", fmt::join(parts, " and "));
}

}  // namespace

IcrcDiagnosis diagnose_icrc(const Packet& packet) {
    IcrcDiagnosis found{.framing = packet.framing, .place = {packet.icrc_at(), icrc_size}};
    if (stands_before_pad(packet)) {
        found.cause = IcrcCause::before_pad;
        return found;
    }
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

std::uint32_t miscalculated_icrc(const Packet& packet, const IcrcMistakes& mistakes) {
    constexpr std::size_t prefix_size = IcrcHeaders::prefix_size;
    ByteVector headers = to_vector(IcrcHeaders{packet.frame, packet}.bytes());
    unsigned bit = 1;
    IcrcHeaders::for_each_masked_field(packet, [&](const FieldInfo& field, std::size_t at) {
        const std::uint64_t sent = field.load(packet.frame.subspan(packet.network_at + at - prefix_size));
        if (mistakes.masked_with_zeros || (mistakes.unmasked & bit) != 0)
            field.store(MutableBytes{headers}.subspan(at), mistakes.masked_with_zeros ? 0 : sent);
        bit <<= 1;
    });
    const Bytes covered =
        packet.transport().first(packet.transport_length() - (mistakes.pad_left_out ? packet.pad_count : 0U));
    std::uint32_t crc = crc32_of(bytes_of(mistakes.prefix, packet, headers).value());
    crc = crc32_of(covered.subspan(Bth::size), crc32_of(clip(headers, prefix_size), crc));
    if (mistakes.headers_twice) crc = crc32_of(packet.transport(), crc);
    if (mistakes.not_inverted) crc = ~crc;
    return mistakes.bytes_swapped ? in_wire_order(crc) : crc;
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
        case IcrcCause::before_pad: return "The right ICRC stands before the pad bytes; it must follow them.";
        case IcrcCause::unknown: break;
    }
    return "No single bit, rewritten field or common mistake explains it.";
}

}  // namespace rdmascope
