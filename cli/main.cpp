#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"

namespace rdmascope::cli {
namespace {

template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <typename Value>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Value& value,
                        const Choices<std::type_identity_t<Value>>& choices, const std::string& help) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& choice : choices) words.push_back(choice.first);
    const auto choose = [&value, choices](const std::string& word) {
        value = std::ranges::find(choices, word, &std::pair<std::string, Value>::first)->second;
    };
    return command.add_option_function<std::string>(name, choose, help)
        ->check(CLI::IsMember{words}.description(""))
        ->type_name(CLI::detail::join(words, "|"));
}

void add_address(CLI::App& command, const std::string& name, std::optional<Address>& address, const std::string& help) {
    const auto parse = [&address, name](const std::string& text) {
        address = parse_address(text);
        if (!address) throw CLI::ValidationError{name, fmt::format("'{}' is not an IP address, a GID or lid:N", text)};
    };
    command.add_option_function<std::string>(name, parse, help)->type_name("ADDRESS");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Format& format) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.set_version_flag("--version", "rdmascope " RDMASCOPE_VERSION);
    add_choice(command, "--format", format, {{"text", Format::text}, {"json", Format::json}},
               "For people (the default) or for scripts");
    return command;
}

void add_analysis_options(CLI::App& command, AnalysisOptions& options) {
    using enum PathMtu;
    add_choice(command, "--path-mtu", options.path_mtu,
               {{"256", mtu256}, {"512", mtu512}, {"1024", mtu1024}, {"2048", mtu2048}, {"4096", mtu4096}},
               "The path MTU of every QP; without it, CM or the packets tell");
    command
        .add_option("--ud-receive-size", options.ud_receive_size,
                    "The size of UD receive buffers, their 40-byte slot included")
        ->check(CLI::Range{0U, 1U << 31}.description(""))
        ->type_name("N");
}

CLI::App& add_check(CLI::App& app, CheckArguments& arguments) {
    CLI::App& command = add_command(app, "check", "Say what is wrong in a capture", arguments.format);
    command.add_option("FILE", arguments.inputs, "A capture, or - for standard input; with --hex, also the hex itself")
        ->type_name("");
    add_choice(command, "--fail-on", arguments.fail_on,
               {{"error", Severity::error}, {"warning", Severity::warning}, {"never", std::nullopt}},
               "The least severity that gives exit status 1 (default: error)");
    add_analysis_options(command, arguments.analysis);
    command.add_flag("--all", arguments.all, "In text, list every finding and connection");
    CLI::Option* hex = command.add_flag("--hex", arguments.hex, "Read packets as hex text, such as from a simulator");
    add_choice(command, "--hex-start", arguments.hex_start,
               {{"ethernet", LinkType::ethernet}, {"ip", LinkType::ip}, {"lrh", LinkType::infiniband}},
               "The header that the hex starts with; without it, it is recognised")
        ->needs(hex);
    command.add_flag("--show-icrc", arguments.show_icrc, "With --hex, show the masked bytes that the ICRC covers")
        ->needs(hex);
    return command;
}

CLI::App& add_explain(CLI::App& app, ExplainArguments& arguments) {
    CLI::App& command = add_command(app, "explain", "Describe a rule, or list them all", arguments.format);
    command.add_option("RULE", arguments.rule, "A rule id, such as icrc-mismatch")->type_name("");
    command.add_flag("--markdown", arguments.markdown, "Print the rule reference of the manual");
    return command;
}

void add_replay(CLI::App& app, ReplayArguments& arguments) {
    CLI::App& command =
        add_command(app, "replay", "Play one side of a capture against a live endpoint", arguments.format);
    command.add_option("FILE", arguments.input, "A capture, or - for standard input")->required()->type_name("");
    add_address(command, "--as", arguments.as, "The recorded host to play (default: the first packet's sender)");
    add_address(command, "--with", arguments.with, "The recorded host that the endpoint stands in for");
    command.add_option("--to", arguments.target, "The endpoint: builtin")->type_name("TARGET");
    add_address(command, "--address", arguments.address, "Our live address (default: the recorded one)");
    add_address(command, "--peer", arguments.peer, "The endpoint's live address (default: the recorded one)");
    add_analysis_options(command, arguments.analysis);
    CLI::Option* record =
        command.add_option("--record", arguments.record, "Write what crossed the link, both ways, as a pcap")
            ->type_name("OUT");
    command.add_flag("--dry-run", arguments.dry_run, "Show the plan and send nothing")->excludes(record);
    command.add_flag("--all", arguments.all, "In text, list every completion and divergence");
}

Exit run(int argc, char** argv) {
    CLI::App app{"Finds what is wrong in an RDMA capture, and makes it happen again.", "rdmascope"};
    app.set_version_flag("--version", "rdmascope " RDMASCOPE_VERSION);
    app.footer(
        "Exit status: 0 nothing to report; 1 a finding, or a replay that did not match; 2 could not do the job.");
    app.require_subcommand(0, 1);
    app.get_formatter()->column_width(34);

    CheckArguments check_arguments;
    ExplainArguments explain_arguments;
    ReplayArguments replay_arguments;
    const CLI::App& check_command = add_check(app, check_arguments);
    const CLI::App& explain_command = add_explain(app, explain_arguments);
    add_replay(app, replay_arguments);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return Exit::clean;
    } catch (const CLI::ParseError& error) {
        throw std::runtime_error{fmt::format("{} (see --help)", error.what())};
    }
    if (app.get_subcommands().empty())
        throw std::runtime_error{"name a command: check, explain or replay (see --help)"};
    if (check_command.parsed()) return check(check_arguments);
    return explain_command.parsed() ? explain(explain_arguments) : replay_capture(replay_arguments);
}

}  // namespace
}  // namespace rdmascope::cli

int main(int argc, char** argv) {
    using namespace rdmascope::cli;
    try {
        const Exit status = run(argc, argv);
        finish_output();
        return rdmascope::raw(status);
    } catch (const std::exception& error) {
        complain(error.what());
        return rdmascope::raw(Exit::failed);
    }
}
