// Works out why an ICRC is wrong. A CRC is linear, so the difference between the ICRC seen and the one
// expected depends only on what changed and where, and can be solved for.
#pragma once

#include <string>

#include "engine/wire/packet.hpp"

namespace rdmascope {

enum class IcrcCause : std::uint8_t { unknown, zero, flipped_bit, rewritten_field, miscalculated, before_pad };

/// No link and no capture path does this to a packet.
constexpr bool is_senders_mistake(IcrcCause cause) {
    return cause == IcrcCause::miscalculated || cause == IcrcCause::before_pad;
}

/// How a home-made ICRC departs from the real one.
struct IcrcMistakes {
    enum class Prefix : std::uint8_t { right, missing, zeros, ones_for_lrh, unmasked_lrh, ethernet_header };

    Prefix prefix = Prefix::right;
    std::uint8_t unmasked = 0;  ///< a bit for each masked field, in IcrcHeaders' order
    bool masked_with_zeros = false;
    bool pad_left_out = false;
    bool bytes_swapped = false;
    bool not_inverted = false;
    bool headers_twice = false;  ///< as Linux does for a FLUSH

    bool operator==(const IcrcMistakes&) const = default;
};

struct IcrcDiagnosis {
    IcrcCause cause = IcrcCause::unknown;
    Framing framing{};
    IcrcMistakes mistakes;
    std::uint8_t bit = 0;     ///< the mask of a flipped bit
    std::uint16_t value = 0;  ///< of a rewritten field, now and when the ICRC was computed
    std::uint16_t original = 0;
    ByteRange place;  ///< the flipped byte or rewritten field in the frame, else the ICRC
    std::string_view header;
    std::string_view field;
};

/// For a packet whose ICRC status is bad.
IcrcDiagnosis diagnose_icrc(const Packet& packet);

/// The ICRC that a sender with these mistakes would give the packet.
std::uint32_t miscalculated_icrc(const Packet& packet, const IcrcMistakes& mistakes);

/// One sentence.
std::string describe(const IcrcDiagnosis& diagnosis);

/// As Wireshark shows an ICRC: its four wire bytes as one big-endian number.
constexpr std::uint32_t in_wire_order(std::uint32_t icrc) {
    return __builtin_bswap32(icrc);
}

}  // namespace rdmascope
