// Sets up what --to names, and plays a plan against it.
#pragma once

#include "cli/replay/replay_report.hpp"
#include "replay/planner/outline.hpp"

namespace rdmascope::cli {

/// The built-in endpoint, if it has neither.
struct Destination {
    std::optional<std::string> kernel;  ///< of the lab; empty for its default
    std::optional<replay::LinkName> link;
};

Destination parse_destination(const std::string& text);

/// Such as "'rping -s' on Linux Soft-RoCE".
std::string describe(const Destination& to, const ReplayArguments& arguments);

/// A guest with the link, the memory and the programs that the plan needs.
replay::GuestOptions guest_for(const replay::Plan& plan, const replay::Hosts& hosts, const std::string& kernel,
                               const std::string& command);

struct ReplayJob {
    const ReplayArguments& arguments;
    replay::Tap tap;
    Injector& injector;
    const replay::Outline* outline = nullptr;  ///< in place of the plan's steps
};

/// Fills in the result, and what has been learnt about the peer.
void play(ReplayReport& report, const Destination& to, const ReplayJob& job);

}  // namespace rdmascope::cli
