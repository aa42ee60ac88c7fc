// Shows a plan, or how its replay went.
#pragma once

#include "cli/replay/replay.hpp"
#include "replay/plan/plan.hpp"
#include "replay/plan/remarks.hpp"
#include "replay/target/lab/guest.hpp"
#include "replay/verbs/result.hpp"
#include "replay/verbs/target.hpp"

namespace rdmascope::cli {

/// What --run started.
struct Application {
    std::string command;
    std::optional<int> exit_status;  ///< nothing if it was still running
    std::string output;
};

struct ReplayReport {
    Address as;
    Address with;
    std::string against;
    replay::Hosts hosts;
    replay::Plan plan;
    replay::Remarks remarks;
    std::optional<replay::Result> result;  ///< nothing for a dry run
    std::optional<Application> application;
    std::optional<replay::Trouble> trouble;

    bool is_raw() const { return plan.peer == replay::PeerKind::unheard; }
};

void print_text(const ReplayReport& report, bool all);
void print_json(const ReplayReport& report);

}  // namespace rdmascope::cli
