#include "engine/wire/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

namespace rdmascope {
namespace {

std::optional<Address> parse_lid(std::string_view digits) {
    const bool hex = digits.starts_with("0x");
    if (hex) digits.remove_prefix(2);
    std::uint16_t lid = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), lid, hex ? 16 : 10);
    if (error != std::errc{} || end != digits.end()) return std::nullopt;
    return Address{Lid{lid}};
}

}  // namespace

std::string to_string(const Mac& mac) {
    return fmt::format("{:02x}", fmt::join(mac, ":"));
}

std::string to_string(const Gid& gid) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (gid.is_ipv4()) return inet_ntop(AF_INET, gid.ipv4().data(), text.data(), text.size());
    return inet_ntop(AF_INET6, gid.bytes.data(), text.data(), text.size());
}

std::string to_string(const Address& address) {
    if (const auto lid = address.lid()) return fmt::format("lid:{}", raw(*lid));
    return to_string(address.gid().value());
}

std::optional<Address> parse_address(std::string_view text) {
    if (text.starts_with("lid:")) return parse_lid(text.substr(4));
    const std::string terminated{text};
    std::array<Byte, 16> bytes{};
    if (inet_pton(AF_INET, terminated.c_str(), bytes.data()) == 1) return Address{Gid::from(Bytes{bytes}.first(4))};
    if (inet_pton(AF_INET6, terminated.c_str(), bytes.data()) == 1) return Address{Gid{bytes}};
    return std::nullopt;
}

}  // namespace rdmascope
