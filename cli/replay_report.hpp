// Shows a plan, or how its replay went.
#pragma once

#include "cli/commands.hpp"
#include "replay/player/builtin_link.hpp"
#include "replay/trace/remarks.hpp"

namespace rdmascope::cli {

struct ReplayReport {
    Address as;
    Address with;
    replay::Hosts hosts;
    replay::Plan plan;
    replay::Remarks remarks;
    std::optional<replay::BuiltinResult> result;  ///< nothing for a dry run
};

void print_text(const ReplayReport& report, bool all);
void print_json(const ReplayReport& report);

}  // namespace rdmascope::cli
