// `rdmascope compare`, once its arguments are parsed.
#pragma once

#include <array>
#include <string>

#include "cli/common/command.hpp"

namespace rdmascope::cli {

struct CompareArguments {
    std::array<std::string, 2> inputs;
    Format format = Format::text;
    bool all = false;
};

Exit compare_captures(const CompareArguments& arguments);

}  // namespace rdmascope::cli
