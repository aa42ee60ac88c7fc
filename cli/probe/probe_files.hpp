// The files that `probe` writes: the captures of failures, and the list of known deviations.
#pragma once

#include "cli/probe/probe.hpp"
#include "cli/probe/probe_report.hpp"
#include "engine/capture/output_file.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope::cli {

/// Without --force it replaces only files of the kind that it writes: a deviations file, or the capture that an earlier
/// run left. If another file has a capture's name, the capture takes a number. It borrows the arguments.
class ProbeFiles {
public:
    explicit ProbeFiles(const ProbeArguments& arguments) : arguments_{arguments} {}

    /// For before the run. Throws if --save-known would destroy a file.
    void check(const std::vector<probes::Probe>& all) const;

    /// Writes the frames, and the console of a kernel in trouble, and notes their paths in `run`. Targets count from 0.
    void keep(std::size_t target, const probes::Probe& probe, const std::vector<StoredFrame>& frames,
              ProbeRun& run) const;

    /// Does nothing without --save-known.
    void save_known(const ProbeReport& report) const;

private:
    Output capture_of(std::size_t target, const probes::Probe& probe) const;
    Output deviations_file() const;

    const ProbeArguments& arguments_;
};

}  // namespace rdmascope::cli
