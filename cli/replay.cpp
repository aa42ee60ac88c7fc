#include "cli/commands.hpp"
namespace rdmascope::cli {
Exit replay(const ReplayArguments&) {
    return Exit::failed;
}
}  // namespace rdmascope::cli
