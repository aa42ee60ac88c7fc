#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "cli/values.hpp"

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

/// `parse` gives nothing for a text that is not `what`.
template <typename Parse>
auto parse_or_refuse(const std::string& name, const std::string& text, Parse parse, std::string_view what) {
    const auto value = parse(text);
    if (!value) throw CLI::ValidationError{name, fmt::format("'{}' is not {}", text, what)};
    return *value;
}

template <typename Value, typename Parse>
CLI::Option* add_value(CLI::App& command, const std::string& name, std::optional<Value>& value, Parse parse,
                       std::string_view what, const std::string& help) {
    return command.add_option_function<std::string>(
        name, [=, &value](const std::string& text) { value = parse_or_refuse(name, text, parse, what); }, help);
}

/// The option may be repeated, and takes several values with commas.
template <typename Value, typename Parse>
CLI::Option* add_values(CLI::App& command, const std::string& name, std::vector<Value>& values, Parse parse,
                        std::string_view what, const std::string& help) {
    const auto take = [=, &values](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) values.push_back(parse_or_refuse(name, text, parse, what));
    };
    return command.add_option_function<std::vector<std::string>>(name, take, help)
        ->allow_extra_args(false)
        ->delimiter(',');
}

constexpr std::string_view an_address = "an IP address, a GID or lid:N";

void add_address(CLI::App& command, const std::string& name, std::optional<Address>& address, const std::string& help) {
    add_value(command, name, address, parse_address, an_address, help)->type_name("ADDRESS");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Format& format,
                      bool has_table = false) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.set_version_flag("--version", "rdmascope " RDMASCOPE_VERSION);
    Choices<Format> formats{{"text", Format::text}, {"json", Format::json}};
    if (has_table) formats.emplace_back("csv", Format::csv);
    add_choice(command, "--format", format, formats,
               has_table ? "For people (the default), for scripts, or the connection table"
                         : "For people (the default) or for scripts");
    return command;
}

void add_criteria(CLI::App& command, Criteria& criteria) {
    constexpr std::string_view a_rule = "a rule; 'rdmascope explain' lists them";
    constexpr std::string_view a_time = "a number of seconds";
    const std::array options{
        add_values(command, "--address", criteria.addresses, parse_address, an_address,
                   "Only connections with this host at one end")
            ->type_name("ADDRESS"),
        add_values(command, "--qpn", criteria.qpns, parse_qpn, "a 24-bit QP number",
                   "Only connections with this QP at one end")
            ->type_name("N"),
        add_values(command, "--connection", criteria.connections, parse_connection, "a connection's number",
                   "Only this connection")
            ->type_name("N"),
        add_values(command, "--rule", criteria.rules, parse_rule, a_rule,
                   "Only this rule's findings, and their connections")
            ->type_name("RULE"),
        add_values(command, "--ignore", criteria.silenced, parse_rule, a_rule, "Silence this rule")->type_name("RULE"),
        add_value(command, "--from", criteria.from, parse_seconds, a_time,
                  "Only from this time on: since the first frame, or since the epoch")
            ->type_name("SECONDS"),
        add_value(command, "--until", criteria.until, parse_seconds, a_time, "Only up to this time")
            ->type_name("SECONDS")};
    for (CLI::Option* option : options) option->group("Selection");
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
    CLI::App& command = add_command(app, "check", "Say what is wrong in a capture", arguments.format, true);
    command.add_option("FILE", arguments.inputs, "A capture, or - for standard input; with --hex, also the hex itself")
        ->type_name("");
    add_choice(command, "--fail-on", arguments.fail_on,
               {{"error", Severity::error}, {"warning", Severity::warning}, {"never", std::nullopt}},
               "The least severity that gives exit status 1 (default: error)");
    add_analysis_options(command, arguments.analysis);
    add_value(command, "--link-speed", arguments.analysis.link_speed, parse_gigabits, "a speed in Gb/s",
              "The link's speed, which gives pause frames their length")
        ->type_name("GBPS");
    Choices<std::optional<GroupBy>> keys;
    for (const GroupBy key : {GroupBy::host, GroupBy::pair, GroupBy::source_port, GroupBy::dscp})
        keys.emplace_back(to_string(key), key);
    add_choice(command, "--group-by", arguments.group_by, keys, "Sum the connections up by what they share");
    command.add_flag("--all", arguments.all, "In text, list every finding and connection");
    add_criteria(command, arguments.criteria);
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

CLI::App& add_compare(CLI::App& app, CompareArguments& arguments) {
    CLI::App& command =
        add_command(app, "compare", "Say what happened between two points of capture", arguments.format);
    command.add_option("A", arguments.inputs[0], "A capture, or - for standard input")->required()->type_name("");
    command.add_option("B", arguments.inputs[1], "A capture of the same traffic at another point")
        ->required()
        ->type_name("");
    command.add_flag("--all", arguments.all, "In text, list every packet and direction");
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
        "Exit status: 0 nothing to report; 1 a finding, a packet lost or changed, or a replay that did not match; 2 "
        "could not do the job.");
    app.require_subcommand(0, 1);
    app.get_formatter()->column_width(34);

    CheckArguments check_arguments;
    ExplainArguments explain_arguments;
    CompareArguments compare_arguments;
    ReplayArguments replay_arguments;
    const CLI::App& check_command = add_check(app, check_arguments);
    const CLI::App& explain_command = add_explain(app, explain_arguments);
    const CLI::App& compare_command = add_compare(app, compare_arguments);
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
        throw std::runtime_error{"name a command: check, explain, compare or replay (see --help)"};
    if (check_command.parsed()) return check(check_arguments);
    if (compare_command.parsed()) return compare_captures(compare_arguments);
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
