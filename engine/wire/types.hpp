#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "engine/base/time.hpp"

namespace rdmascope {

enum class Qpn : std::uint32_t {};
enum class Lid : std::uint16_t {};
enum class PKey : std::uint16_t {};
enum class QKey : std::uint32_t {};
enum class MemoryKey : std::uint32_t {};
enum class CommunicationId : std::uint32_t {};
enum class TransactionId : std::uint64_t {};
enum class ServiceId : std::uint64_t {};

template <typename Enum>
    requires std::is_enum_v<Enum>
constexpr auto raw(Enum value) {
    return static_cast<std::underlying_type_t<Enum>>(value);
}

inline constexpr Qpn subnet_management_qp{0};
inline constexpr Qpn general_services_qp{1};
inline constexpr Qpn multicast_qp{0xFFFFFF};
inline constexpr PKey default_pkey{0xFFFF};
inline constexpr QKey general_services_qkey{0x80010000};
inline constexpr Lid permissive_lid{0xFFFF};

constexpr bool is_management(Qpn qpn) {
    return qpn == subnet_management_qp || qpn == general_services_qp;
}

/// No connected QP can have such a number.
constexpr bool is_reserved(Qpn qpn) {
    return is_management(qpn) || qpn == multicast_qp;
}

constexpr bool is_multicast(Lid lid) {
    return raw(lid) >= 0xC000 && lid != permissive_lid;
}

/// A 24-bit packet sequence number. It wraps, so it has a distance and no operator<.
class Psn {
public:
    static constexpr std::uint32_t modulus = 1U << 24;

    constexpr Psn() = default;
    explicit constexpr Psn(std::uint64_t value) : value_{static_cast<std::uint32_t>(value % modulus)} {}

    constexpr std::uint32_t value() const { return value_; }
    explicit constexpr operator std::uint64_t() const { return value_; }

    constexpr Psn operator+(std::int64_t count) const { return Psn{value_ + static_cast<std::uint64_t>(count)}; }
    constexpr Psn operator-(std::int64_t count) const { return *this + -count; }

    /// Positive if this is ahead of `other`. Half way round counts as behind, as in Linux.
    constexpr std::int32_t operator-(Psn other) const {
        return static_cast<std::int32_t>((value_ - other.value_) << 8) >> 8;
    }

    bool operator==(const Psn&) const = default;

private:
    std::uint32_t value_ = 0;
};

/// A PSN that is counted from the start of its sequence, and does not wrap.
using RelativePsn = std::int64_t;

/// The relative PSN of `psn`, given a packet near it whose relative PSN and PSN on the wire are known.
constexpr RelativePsn unwrap_psn(Psn psn, RelativePsn near, Psn near_on_the_wire) {
    return near + (psn - near_on_the_wire);
}

/// The largest payload that one packet may carry. The values are those of CM's and the verbs' codes.
enum class PathMtu : std::uint8_t { mtu256 = 1, mtu512, mtu1024, mtu2048, mtu4096 };

constexpr bool is_valid(PathMtu mtu) {
    return mtu >= PathMtu::mtu256 && mtu <= PathMtu::mtu4096;
}

constexpr std::uint32_t bytes_in(PathMtu mtu) {
    return 128U << raw(mtu);
}

constexpr std::optional<PathMtu> smallest_mtu_holding(std::uint64_t bytes) {
    if (bytes > bytes_in(PathMtu::mtu4096)) return std::nullopt;
    const auto least = std::max<std::uint64_t>(bytes, bytes_in(PathMtu::mtu256));
    return PathMtu{static_cast<std::uint8_t>(std::bit_width((least - 1) / 128))};
}

constexpr std::optional<PathMtu> mtu_of_exactly(std::uint64_t bytes) {
    const auto mtu = smallest_mtu_holding(bytes);
    return mtu && bytes_in(*mtu) == bytes ? mtu : std::nullopt;
}

/// How many packets, and so PSNs, a message takes. An empty one takes one.
constexpr std::uint32_t packets_in(std::uint32_t length, PathMtu mtu) {
    return length == 0 ? 1 : ((length - 1) >> std::countr_zero(bytes_in(mtu))) + 1;
}

/// A retry count of 7 means "for ever" for RNR NAKs, and only for them.
inline constexpr std::uint8_t max_retry_count = 7;

/// The time that a 5-bit timeout code of the verbs or of CM stands for.
constexpr Duration timeout_of(std::uint8_t code) {
    return Duration{std::int64_t{4096} << (code & 0x1F)};
}

}  // namespace rdmascope
