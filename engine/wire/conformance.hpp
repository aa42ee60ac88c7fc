// What makes a packet acceptable. The rule that flags a fault and the endpoint that refuses it both ask here.
#pragma once

#include "engine/wire/network_headers.hpp"
#include "engine/wire/opcode.hpp"

namespace rdmascope {

inline constexpr std::uint64_t max_message_size = std::uint64_t{1} << 31;
inline constexpr std::uint32_t atomic_size = 8;

/// Every UD receive sets this much aside, ahead of the payload, for the network header.
inline constexpr std::uint32_t ud_slot_size = Grh::size;

struct PayloadBounds {
    std::uint32_t min = 0;
    std::uint32_t max = 0;

    constexpr bool admit(std::uint32_t length) const { return length >= min && length <= max; }
};

/// For opcodes that have a payload.
constexpr PayloadBounds payload_bounds(const OpcodeInfo& opcode, PathMtu mtu) {
    if (opcode.operation == Operation::atomic_write) return {atomic_size, atomic_size};
    if (!opcode.ends_message()) return {bytes_in(mtu), bytes_in(mtu)};
    return {opcode.position == Position::last ? 1U : 0U, bytes_in(mtu)};
}

/// Only the end of a message can fall short of a multiple of four.
constexpr bool may_be_padded(const OpcodeInfo& opcode) {
    return opcode.has_payload && opcode.ends_message();
}

/// Whether `next` may come while a message of the operation `open` is under way, or none is.
constexpr bool may_follow(std::optional<Operation> open, const OpcodeInfo& next) {
    return next.starts_message() ? !open : open == next.operation;
}

/// Whether a WRITE or READ that has carried `carried` bytes, this packet's included, can still total `announced`.
constexpr bool message_adds_up(std::uint64_t carried, std::uint32_t announced, const OpcodeInfo& opcode) {
    return opcode.ends_message() ? carried == announced : carried < announced;
}

/// The bytes of a READ's memory.
struct ReadRange {
    std::uint64_t address = 0;
    std::uint64_t length = 0;
};

/// A READ that is sent again may resume `skipped` bytes in, with its PSN and address moved together, but must
/// lie within the original.
constexpr bool resumes_within(ReadRange again, ReadRange original, std::uint64_t skipped) {
    return again.address == original.address + skipped && again.length + skipped <= original.length;
}

constexpr bool is_atomic_aligned(std::uint64_t address) {
    return address % atomic_size == 0;
}

constexpr bool fits_ud_receive(std::uint32_t payload_length, std::uint32_t receive_size) {
    return std::uint64_t{payload_length} + ud_slot_size <= receive_size;
}

constexpr std::uint16_t partition_of(PKey key) {
    return raw(key) & 0x7FFF;
}

constexpr bool is_valid(PKey key) {
    return partition_of(key) != 0;
}

constexpr PKey as_full_member(PKey key) {
    return PKey{static_cast<std::uint16_t>(raw(key) | 0x8000)};
}

/// Two limited members of a partition may not talk to each other.
constexpr bool pkeys_match(PKey one, PKey other) {
    return is_valid(one) && partition_of(one) == partition_of(other) && ((raw(one) | raw(other)) & 0x8000) != 0;
}

}  // namespace rdmascope
