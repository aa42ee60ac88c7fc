#include "cli/merge/merge.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"

namespace rdmascope::cli {

Command add_merge(CLI::App& app) {
    const auto kept = std::make_shared<MergeArguments>();
    MergeArguments& arguments = *kept;
    CLI::App& command = add_command(app, "merge", "Join the results of check from many nodes into one report");
    add_choice(command, "--format", arguments.format,
               {{"text", Format::text}, {"json", Format::json}, {"csv", Format::csv}},
               "The output format (default: text); csv is the table of connections");
    command.add_option("FILE", arguments.inputs, "Results of 'check --format json', or - for standard input")
        ->required()
        ->type_name("");
    add_fail_on(command, arguments.fail_on);
    add_hosts_file(command, arguments.host_names);
    add_choice(command, "--group-by", arguments.group_by, {{"host", GroupBy::host}, {"pair", GroupBy::pair}},
               "Add up the connections by host (the default) or by host pair; csv is then this table");
    command.add_flag("--all", arguments.all, "In text output, list every root cause, host and connection");
    return {&command, [kept] { return merge_results(*kept); }};
}

}  // namespace rdmascope::cli
