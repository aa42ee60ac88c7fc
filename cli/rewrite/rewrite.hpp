// `rdmascope rewrite`, once its arguments are parsed.
#pragma once

#include <string>

#include "cli/common/command.hpp"
#include "cli/common/edits.hpp"
#include "engine/capture/output_file.hpp"

namespace rdmascope::cli {

struct RewriteArguments {
    std::string input;
    Output output;
    Format format = Format::text;
    Edits edits;
    bool lists_fields = false;
};

Exit rewrite(const RewriteArguments& arguments);

}  // namespace rdmascope::cli
