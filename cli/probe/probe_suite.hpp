// Finds and reads probe scripts and known deviations. Each call throws, with the file and any line.
#pragma once

#include "replay/probe/deviations.hpp"

namespace rdmascope::cli {

/// From files and folders, or else the bundled ones. All have had a dry run. `only` holds shell patterns.
std::vector<probes::Probe> load_probes(const std::vector<std::string>& inputs, const std::vector<std::string>& only);

std::vector<probes::Deviation> load_deviations(const std::string& path);

}  // namespace rdmascope::cli
