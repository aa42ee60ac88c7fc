// Writes a replay's plan out as a probe script.
#pragma once

#include "replay/plan/plan.hpp"

namespace rdmascope::probes {

/// A whole file, whose one probe expects what the plan does. The plan's peer must take commands.
std::string script_for(const replay::Plan& plan, std::string_view name, std::string_view rule,
                       std::string_view comment);

}  // namespace rdmascope::probes
