// Runs a probe against a real device, in real time.
#pragma once

#include "engine/base/errors.hpp"
#include "replay/probe/runner.hpp"
#include "replay/target/live_dut.hpp"

namespace rdmascope::probes {

/// The target cannot be started or reached, so no probe has been run on it.
class Untestable : public TargetError {
public:
    using TargetError::TargetError;
};

struct LiveResult {
    Result result;
    std::optional<replay::Trouble> trouble;
};

/// A guest that crashes, warns or stops answering fails the probe. Any other failure of the rig throws.
LiveResult run_live(const Probe& probe, replay::LiveDut& rig, const replay::Hosts& hosts, const replay::Tap& tap,
                    const RunOptions& options);

}  // namespace rdmascope::probes
