// Runs one probe.
#pragma once

#include "engine/base/term.hpp"
#include "replay/probe/dut/dut.hpp"

namespace rdmascope::probes {

enum class Outcome : std::uint8_t { pass, fail, not_applicable };

inline constexpr auto outcomes = std::to_array<Term>({
    {"pass", "The target passed the probe", "The target did everything that the probe's script expects."},
    {"fail", "The target failed the probe",
     "The target did something that the probe's script does not expect. The report names the line of the script, and "
     "what happened instead."},
    {"not-applicable", "The probe cannot run on this target",
     "The target lacks something that the probe needs, such as an operation or a path MTU. The report says what is "
     "missing."},
});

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
