// `rdmascope rewrite`, once its arguments are parsed.
#pragma once

#include <string>

#include "cli/command.hpp"
#include "cli/edits.hpp"

namespace rdmascope::cli {

struct RewriteArguments {
    std::string input;
    std::string output;
    Format format = Format::text;
    Edits edits;
    bool lists_fields = false;
};

Exit rewrite(const RewriteArguments& arguments);

}  // namespace rdmascope::cli
