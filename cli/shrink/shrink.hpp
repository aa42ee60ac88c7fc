// `rdmascope shrink`, once its arguments are parsed.
#pragma once

#include "cli/common/command.hpp"
#include "cli/common/live_duts.hpp"
#include "engine/analysis/events/options.hpp"
#include "replay/shrink/symptom.hpp"

namespace rdmascope::cli {

struct ShrinkArguments {
    std::string input;
    std::string output;
    std::string probe;  ///< empty for the output's name with .probe
    bool forces = false;
    Format format = Format::text;
    AnalysisOptions analysis;
    std::optional<Address> as;
    std::optional<Address> with;
    std::string target = "builtin";
    DeviceArguments device;
    std::optional<replay::Symptom::Kind> keep;
    std::optional<Duration> timeout;
    std::uint32_t most_replays = 1000;
};

Exit shrink(const ShrinkArguments& arguments);

}  // namespace rdmascope::cli
