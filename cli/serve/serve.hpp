// `rdmascope serve`, once its arguments are parsed.
#pragma once

#include <optional>
#include <string>

#include "cli/common/command.hpp"
#include "engine/capture/output_file.hpp"
#include "replay/serve/server.hpp"

namespace rdmascope::cli {

struct ServeArguments {
    std::string link;
    Format format = Format::text;
    std::optional<Address> address;
    std::optional<Address> peer;
    std::optional<Mac> mac;
    replay::ServeOptions options;
    std::optional<Duration> duration;
    Output record;
    bool all = false;
};

Exit serve(const ServeArguments& arguments);

}  // namespace rdmascope::cli
