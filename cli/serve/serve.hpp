// `rdmascope serve`, once its arguments are parsed.
#pragma once

#include <optional>
#include <string>

#include "cli/common/command.hpp"
#include "engine/capture/output_file.hpp"
#include "replay/serve/server.hpp"
#include "replay/target/spec.hpp"

namespace rdmascope::cli {

struct ServeArguments {
    replay::TargetOptions target;
    Format format = Format::text;
    replay::ServeOptions options;
    std::optional<Duration> duration;
    Output record;
    bool all = false;
};

Exit serve(const ServeArguments& arguments);

}  // namespace rdmascope::cli
