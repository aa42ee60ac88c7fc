#include "cli/common/values.hpp"

#include <charconv>

#include "engine/analysis/catalogue.hpp"

namespace rdmascope::cli {
namespace {

template <typename Number, typename... Format>
std::optional<Number> parse_whole(std::string_view text, Format... format) {
    Number number{};
    const char* const end = std::to_address(text.end());
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number, format...);
    return error == std::errc{} && stop == end ? std::optional{number} : std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> parse_number(std::string_view text, std::uint64_t max) {
    const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
    const auto number = parse_whole<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
    return number && *number <= max ? number : std::nullopt;
}

std::optional<Qpn> parse_qpn(std::string_view text) {
    const auto number = parse_number(text, raw(multicast_qp));
    return number ? std::optional{static_cast<Qpn>(*number)} : std::nullopt;
}

std::optional<Mac> parse_mac(std::string_view text) {
    Mac mac{};
    if (text.size() != 3 * mac.size() - 1) return std::nullopt;
    for (std::size_t at = 0; at < mac.size(); ++at) {
        const auto byte = parse_whole<Byte>(text.substr(3 * at, 2), 16);
        if (!byte || (at > 0 && text[3 * at - 1] != ':')) return std::nullopt;
        mac.at(at) = *byte;
    }
    return mac;
}

std::optional<ConnectionId> parse_connection(std::string_view text) {
    const auto number = parse_whole<std::uint32_t>(text);
    return number ? std::optional{ConnectionId{*number}} : std::nullopt;
}

std::optional<const Rule*> parse_rule(std::string_view text) {
    const Rule* rule = find_rule(text);
    return rule != nullptr ? std::optional{rule} : std::nullopt;
}

std::optional<Time> parse_seconds(std::string_view text) {
    constexpr std::size_t nanosecond_digits = 9;
    const std::string_view whole = text.substr(0, text.find('.'));
    std::string fraction{text.substr(std::min(text.size(), whole.size() + 1))};
    if (whole.empty() && fraction.empty()) return std::nullopt;
    fraction.resize(nanosecond_digits, '0');
    const auto seconds = whole.empty() ? 0 : parse_whole<std::uint32_t>(whole);
    const auto nanoseconds = parse_whole<std::uint32_t>(fraction);
    return seconds && nanoseconds ? std::optional{std::chrono::seconds{*seconds} + Time{*nanoseconds}} : std::nullopt;
}

std::optional<double> parse_factor(std::string_view text) {
    const auto factor = parse_whole<double>(text);
    return factor >= 1e-6 && factor <= 1e9 ? factor : std::nullopt;
}

std::optional<double> parse_gigabits(std::string_view text) {
    const auto gigabits = parse_whole<double>(text);
    return gigabits >= 0.001 && gigabits <= 100'000 ? std::optional{*gigabits * 1e9} : std::nullopt;
}

}  // namespace rdmascope::cli
