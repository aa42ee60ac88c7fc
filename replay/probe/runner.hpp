// Runs one probe.
#pragma once

#include "replay/probe/dut.hpp"

namespace rdmascope::probes {

enum class Outcome : std::uint8_t { pass, fail, not_applicable };

struct Result {
    Outcome outcome = Outcome::pass;
    std::size_t line = 0;  ///< of the statement that failed
    std::string expected;
    std::string got;         ///< or why it is not applicable
    std::string stable_got;  ///< if `got` ends with a measured time, which is never the same again: all before that
};

struct RunOptions {
    std::uint32_t serial = 0;  ///< counts the probes that a target has seen
    Duration patience = std::chrono::seconds{2};
    Duration quiet = std::chrono::milliseconds{100};
};

/// Goes through it without a target, and throws ScriptError for its first mistake.
void dry_run(const Probe& probe);

/// Throws if the DUT fails, and ScriptError for a mistake that only live values bring out.
Result run_probe(const Probe& probe, Dut& dut, const RunOptions& options);

/// For JSON.
std::string_view id_of(Outcome outcome);
std::string_view to_string(Outcome outcome);

}  // namespace rdmascope::probes
