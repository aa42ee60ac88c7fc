#pragma once

#include <array>
#include <bit>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/bytes.hpp"
#include "engine/wire/types.hpp"

namespace rdmascope {

using Mac = std::array<Byte, 6>;

/// A GID or an IP address: an IPv6 address is its own GID, and a.b.c.d is ::ffff:a.b.c.d.
struct Gid {
    std::array<Byte, 16> bytes{};

    /// From the 16 bytes of a GID or the 4 of an IPv4 address.
    static constexpr Gid from(Bytes field) {
        if (field.size() == 4)
            return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, field[0], field[1], field[2], field[3]}};
        Gid gid;
        std::copy_n(field.data(), field.size(), MutableBytes{gid.bytes}.last(field.size()).data());
        return gid;
    }

    constexpr bool is_ipv4() const { return *this == from(ipv4()); }
    constexpr Bytes ipv4() const { return Bytes{bytes}.last(4); }
    constexpr bool is_zero() const { return *this == Gid{}; }
    constexpr bool is_link_local() const { return bytes[0] == 0xFE && bytes[1] == 0x80; }
    constexpr bool is_multicast() const { return is_ipv4() ? bytes[12] >> 4 == 0xE : bytes[0] == 0xFF; }

    /// In the host's byte order, for hashing and comparing.
    constexpr std::array<std::uint64_t, 2> halves() const { return std::bit_cast<std::array<std::uint64_t, 2>>(bytes); }

    constexpr bool operator==(const Gid& other) const {
        return halves()[0] == other.halves()[0] && halves()[1] == other.halves()[1];
    }
    auto operator<=>(const Gid&) const = default;
};

/// A host as its packets name it: by GID where they have one, else by LID.
class Address {
public:
    constexpr Address() = default;
    explicit constexpr Address(const Gid& gid) : gid_{gid} {}
    explicit constexpr Address(Lid lid) : lid_{lid}, kind_{Kind::lid} {}

    constexpr std::optional<Gid> gid() const { return kind_ == Kind::lid ? std::nullopt : std::optional{gid_}; }
    constexpr std::optional<Lid> lid() const { return kind_ == Kind::lid ? std::optional{lid_} : std::nullopt; }

    constexpr std::uint64_t hash() const {
        const auto [first, second] = gid_.halves();
        const std::uint64_t mixed = (first * 0x9E3779B97F4A7C15 ^ second) + raw(lid_);
        return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
    }

    auto operator<=>(const Address&) const = default;

private:
    /// So wide that it leaves no padding, which would make every copy an odd size.
    enum class Kind : std::uint16_t { gid, lid };

    Gid gid_;
    Lid lid_{};
    Kind kind_ = Kind::gid;
};

std::string to_string(const Mac& mac);
std::string to_string(const Gid& gid);
std::string to_string(const Address& address);

/// Reads an IP address, a GID or `lid:N`.
std::optional<Address> parse_address(std::string_view text);

}  // namespace rdmascope
