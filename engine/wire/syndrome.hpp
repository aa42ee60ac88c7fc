// The first byte of an AETH: an ACK with credits, an RNR NAK with a wait, or a NAK with a cause.
#pragma once

#include <array>
#include <string>

#include "engine/wire/types.hpp"

namespace rdmascope {

enum class Syndrome : std::uint8_t {
    ack_without_credits = 0x1F,
    sequence_error = 0x60,
    invalid_request = 0x61,
    remote_access_error = 0x62,
    remote_operational_error = 0x63,
    invalid_rd_request = 0x64,
};

enum class Answer : std::uint8_t { ack, rnr_nak, sequence_nak, fatal_nak, reserved };

/// The top bit is reserved, and a receiver ignores it.
constexpr Syndrome without_reserved_bit(Syndrome syndrome) {
    return Syndrome{static_cast<std::uint8_t>(raw(syndrome) & 0x7F)};
}

/// What a syndrome means on RC.
constexpr Answer answer_of(Syndrome syndrome) {
    syndrome = without_reserved_bit(syndrome);
    if (raw(syndrome) < 0x20) return Answer::ack;
    if (raw(syndrome) < 0x40) return Answer::rnr_nak;
    if (syndrome == Syndrome::sequence_error) return Answer::sequence_nak;
    const bool fatal = syndrome >= Syndrome::invalid_request && syndrome <= Syndrome::remote_operational_error;
    return fatal ? Answer::fatal_nak : Answer::reserved;
}

constexpr bool grants_no_credits(Syndrome syndrome) {
    return without_reserved_bit(syndrome) == Syndrome{0};
}

/// The receives that an ACK says are posted. Nothing if its sender does not count them.
constexpr std::optional<std::uint32_t> credits_in(Syndrome ack) {
    const std::uint32_t code = raw(ack) & 0x1FU;
    if (code == raw(Syndrome::ack_without_credits)) return std::nullopt;
    return code < 2 ? code : (2 + code % 2) << (code / 2 - 1);
}

constexpr Syndrome rnr_nak(std::uint8_t timer_code) {
    return Syndrome{static_cast<std::uint8_t>(0x20 | (timer_code & 0x1F))};
}

/// How long an RNR NAK asks the requester to wait. Code 0 is the longest.
constexpr Duration rnr_wait(Syndrome syndrome) {
    constexpr std::array<std::int64_t, 32> tens_of_microseconds{
        65536, 1,   2,   3,   4,    6,    8,    12,   16,   24,   32,   48,    64,    96,    128,   192,
        256,   384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152};
    return std::chrono::microseconds{10 * tens_of_microseconds[raw(syndrome) & 0x1FU]};
}

/// Such as "ACK" or "NAK (remote access error)".
std::string to_string(Syndrome syndrome);

}  // namespace rdmascope
