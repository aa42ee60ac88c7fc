// Opens the target and plays a plan against it, as the arguments say.
#pragma once

#include "cli/replay/replay_report.hpp"
#include "replay/planner/outline.hpp"

namespace rdmascope::cli {

/// Adds the result to the report. With an `outline`, the steps come from the input file instead of the plan.
void play_and_report(ReplayReport& report, const replay::TargetSpec& spec, const ReplayArguments& arguments,
                     replay::Tap tap, const replay::Outline* outline);

}  // namespace rdmascope::cli
