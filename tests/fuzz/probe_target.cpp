// Probe scripts, as far as a run against the built-in endpoint, and lists of known deviations.

#include "replay/probe/deviations.hpp"
#include "replay/probe/dut/builtin_dut.hpp"
#include "tests/fuzz/targets.hpp"

namespace rdmascope::fuzz {
namespace {

void try_probe(const probes::Probe& probe) {
    constexpr std::size_t max_frames = 300;
    dry_run(probe);
    std::size_t frames = 0;
    probes::BuiltinDut dut{probe, probes::example_hosts(probe.over.front()), 1, [&](Time /*time*/, Bytes /*frame*/) {
                               if (++frames > max_frames) throw FrameLimitReached{};
                           }};
    const probes::Result result = run_probe(probe, dut, {});
    if (result.outcome == probes::Outcome::fail) as_deviation(probe, result);
}

}  // namespace

void run_probe_text(Bytes input) {
    unless_refused([&] {
        const auto known = probes::parse_deviations(as_text(input), "input");
        find_deviation(known, "Linux 6.12", {.name = "psn-gap"}, {.outcome = probes::Outcome::fail, .got = "nothing"});
    });
    unless_refused([&] {
        // The variants of one probe are much alike, and there may be hundreds.
        const std::vector<probes::Probe> all = probes::parse_probes(as_text(input), "input");
        if (!all.empty()) try_probe(all[input.size() % all.size()]);
    });
}

}  // namespace rdmascope::fuzz
