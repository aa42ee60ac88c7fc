// A file of known deviations: the failures that are expected. docs/probe.md has the format.
#pragma once

#include "replay/probe/runner.hpp"

namespace rdmascope::probes {

inline constexpr std::string_view deviations_header = "rdmascope-deviations 1";

/// Its first three members are shell patterns.
struct Deviation {
    std::string target = "*";
    std::string probe;
    std::string got = "*";
    std::string why;
};

/// Throws ScriptError.
std::vector<Deviation> parse_deviations(std::string_view text, std::string_view file);

/// The entry for this probe on this target: for a failure, only one that fits what it got. Null if there is none.
const Deviation* find_deviation(std::span<const Deviation> known, const std::string& target, const Probe& probe,
                                const Result& result);

/// A line that makes this failure a known one.
std::string as_deviation(const Probe& probe, const Result& result);

/// A line that opens the entries for targets whose description starts so.
std::string as_target_line(std::string_view target);

/// By a shell pattern. The name of a probe with `each` means all its variants.
bool is_meant_by(const std::string& pattern, const Probe& probe);

}  // namespace rdmascope::probes
