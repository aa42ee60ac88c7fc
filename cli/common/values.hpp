// Reads the values of options. Each gives nothing for a text that is not one.
#pragma once

#include "engine/analysis/events/finding.hpp"

namespace rdmascope::cli {

/// In decimal, or in hex behind 0x.
std::optional<std::uint64_t> parse_number(std::string_view text, std::uint64_t max);
std::optional<Qpn> parse_qpn(std::string_view text);
std::optional<Mac> parse_mac(std::string_view text);
std::optional<ConnectionId> parse_connection(std::string_view text);
std::optional<const Rule*> parse_rule(std::string_view text);

/// Exact to the nanosecond, as a finding's time in JSON is.
std::optional<Time> parse_seconds(std::string_view text);

std::optional<double> parse_factor(std::string_view text);

/// Into bits a second.
std::optional<double> parse_gigabits(std::string_view text);

}  // namespace rdmascope::cli
