// `rdmascope explain`, once its arguments are parsed.
#pragma once

#include <string>

#include "cli/common/command.hpp"

namespace rdmascope::cli {

struct ExplainArguments {
    std::string id;  ///< empty for all
    Format format = Format::text;
    bool markdown = false;
};

Exit explain(const ExplainArguments& arguments);

}  // namespace rdmascope::cli
