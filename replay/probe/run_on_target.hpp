// Runs a probe against any kind of target.
#pragma once

#include "engine/base/errors.hpp"
#include "replay/probe/runner.hpp"
#include "replay/target/open_target.hpp"

namespace rdmascope::probes {

/// The target cannot be started or reached, so no probe has been run on it.
class Untestable : public TargetError {
public:
    using TargetError::TargetError;
};

struct TargetResult {
    Result result;
    std::optional<replay::Trouble> trouble;
};

/// A guest that crashes, warns or stops answering fails the probe. Any other failure of the target throws.
TargetResult run_on(replay::OpenTarget& target, const Probe& probe, const replay::Hosts& hosts, const replay::Tap& tap,
                    const RunOptions& options);

}  // namespace rdmascope::probes
