#include "engine/base/number_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

namespace rdmascope {
namespace {

/// Each unit is a thousand of the one before.
std::string scaled(double value, std::span<const std::string_view> units) {
    constexpr double rounds_to_a_thousand = 999.5;
    for (; units.size() > 1 && value >= rounds_to_a_thousand; value /= 1000) units = units.subspan(1);
    return value >= rounds_to_a_thousand ? fmt::format("{:.0f} {}", value, units.front())
                                         : fmt::format("{:.3g} {}", value, units.front());
}

}  // namespace

std::string counted(std::uint64_t count, std::string_view thing) {
    return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string times(std::uint64_t count) {
    return count == 1 ? "once" : fmt::format("{} times", count);
}

std::string show_time(Duration duration) {
    if (duration == Duration{}) return "0 s";
    return scaled(static_cast<double>(duration.count()), std::to_array<std::string_view>({"ns", "us", "ms", "s"}));
}

std::string show_bytes(std::uint64_t bytes) {
    return scaled(static_cast<double>(bytes), std::to_array<std::string_view>({"B", "kB", "MB", "GB", "TB"}));
}

std::string show_rate(double bits_per_second) {
    return scaled(bits_per_second, std::to_array<std::string_view>({"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"}));
}

std::string show_share(double share) {
    const double percent = share * 100;
    if (percent > 0 && percent < 0.01) return "under 0.01%";
    if (percent > 99 && percent < 100) return "over 99%";
    return percent < 10 ? fmt::format("{:.2g}%", percent) : fmt::format("{:.0f}%", percent);
}

double share_of(Duration part, Duration whole) {
    return whole > Duration{} ? std::clamp(seconds_in(part) / seconds_in(whole), 0.0, 1.0) : 0;
}

}  // namespace rdmascope
