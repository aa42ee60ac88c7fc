// `rdmascope probe`, once its arguments are parsed.
#pragma once

#include "cli/common/command.hpp"
#include "replay/target/spec.hpp"

namespace rdmascope::cli {

struct ProbeArguments {
    std::vector<std::string> inputs;  ///< files and folders; none for the bundled probes
    std::vector<std::string> only;
    Format format = Format::text;
    replay::TargetOptions target;
    std::string known;
    std::string save_known;
    std::string captures = "probe-captures";
    std::optional<Duration> quiet;
    bool forces = false;
    bool keeps_all = false;
    bool lists = false;
    bool bisects = false;
    bool all = false;
};

Exit probe(const ProbeArguments& arguments);

}  // namespace rdmascope::cli
