#include "cli/explain/explain.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"

namespace rdmascope::cli {

Command add_explain(CLI::App& app) {
    const auto kept = std::make_shared<ExplainArguments>();
    ExplainArguments& arguments = *kept;
    CLI::App& command = add_command(
        app, "explain", "Describe a rule, verdict, cause or other id of a report, or list them all", arguments.format);
    command.add_option("ID", arguments.id, "An id from a report, such as icrc-mismatch, recovered or lost-after-tap")
        ->type_name("");
    command.add_flag("--markdown", arguments.markdown, "Print the rule reference of the manual");
    return {&command, [kept] { return explain(*kept); }};
}

}  // namespace rdmascope::cli
