#include "cli/compare/compare.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"

namespace rdmascope::cli {

Command add_compare(CLI::App& app) {
    const auto kept = std::make_shared<CompareArguments>();
    CompareArguments& arguments = *kept;
    CLI::App& command = add_command(
        app, "compare", "Say which packets were lost, changed or delayed between two capture points", arguments.format);
    command.add_option("A", arguments.inputs[0], "A capture, or - for standard input")->required()->type_name("");
    command.add_option("B", arguments.inputs[1], "A capture of the same traffic at another point")
        ->required()
        ->type_name("");
    command.add_flag("--all", arguments.all, "In text output, list every packet and direction");
    add_udp_port(command);
    return {&command, [kept] { return compare_captures(*kept); }};
}

}  // namespace rdmascope::cli
