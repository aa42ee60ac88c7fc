#include "cli/rewrite/rewrite.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"

namespace rdmascope::cli {

Command add_rewrite(CLI::App& app) {
    const auto kept = std::make_shared<RewriteArguments>();
    RewriteArguments& arguments = *kept;
    CLI::App& command = add_command(app, "rewrite", "Edit a capture and keep it valid", arguments.format);
    command.footer("Exit status: 0 if the capture has been written; 2 if the command could not be carried out.");
    command.add_option("IN", arguments.input, "A capture, or - for standard input")->type_name("");
    add_capture_output(command, "OUT", arguments.output.path,
                       "The capture to write: .pcap or .pcapng, with or without .gz");
    add_force(command, arguments.output.may_replace);
    command.add_flag("--list-fields", arguments.lists_fields, "List the fields that can be set or chosen by");
    add_edits(command, arguments.edits);
    add_udp_port(command);
    return {&command, [kept] { return rewrite(*kept); }};
}

}  // namespace rdmascope::cli
