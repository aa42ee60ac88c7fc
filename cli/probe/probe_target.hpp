// Runs probes, one after the other, against what --to names.
#pragma once

#include "cli/common/live_duts.hpp"
#include "cli/probe/probe_report.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope::cli {

class ProbeTarget {
public:
    /// It checks its arguments, and starts nothing yet.
    ProbeTarget(const std::string& name, const DeviceArguments& device, const probes::RunOptions& options);

    /// `frames` gets what crossed the link.
    ProbeRun run(const probes::Probe& probe, std::vector<StoredFrame>& frames);

    /// Such as "Linux 6.12.9-amd64 under KVM", once it has run a probe.
    std::string description() const;
    bool is_device() const { return is_device_; }

private:
    std::optional<replay::Hosts> hosts_for(const probes::Probe& probe) const;

    std::string name_;
    std::vector<replay::Hosts> pairs_;
    probes::RunOptions options_;
    std::unique_ptr<replay::LiveDut> rig_;  ///< null for the built-in endpoint
    bool is_device_ = false;
};

}  // namespace rdmascope::cli
