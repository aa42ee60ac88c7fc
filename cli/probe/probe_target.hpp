// Runs probes against one target, one after the other.
#pragma once

#include "cli/probe/probe_report.hpp"
#include "engine/capture/reader.hpp"
#include "replay/target/open_target.hpp"

namespace rdmascope::cli {

class ProbeTarget {
public:
    /// Throws if the target cannot be probed with these options. It starts nothing yet.
    ProbeTarget(const replay::TargetSpec& spec, const probes::RunOptions& options);

    /// `frames` gets what crossed the link.
    ProbeRun run(const probes::Probe& probe, std::vector<StoredFrame>& frames);

    std::string description() const { return target_->device_name(); }
    std::string stack_name() const { return target_->stack_name(); }

private:
    std::optional<replay::Hosts> hosts_for(const probes::Probe& probe) const;

    std::vector<replay::Hosts> pairs_;
    probes::RunOptions options_;
    std::unique_ptr<replay::OpenTarget> target_;
};

}  // namespace rdmascope::cli
