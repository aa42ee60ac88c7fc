#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/terminal.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope::cli {
namespace {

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
    put_in_group(
        "Selection",
        {add_values(command, "--address", criteria.addresses, parse_address, an_address,
                    "Only connections with this host at one end")
             ->type_name("ADDRESS"),
         add_values(command, "--qpn", criteria.qpns, parse_qpn, a_qpn, "Only connections with this QP at one end")
             ->type_name("N"),
         add_values(command, "--connection", criteria.connections, parse_connection, a_connection,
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
             ->type_name("SECONDS")});
}

void add_analysis_options(CLI::App& command, AnalysisOptions& options) {
    add_path_mtu(command, options.path_mtu, "The path MTU of every QP; without it, CM or the packets tell");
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

void add_edits(CLI::App& command, Edits& edits) {
    Mappings& mappings = edits.mappings;
    const auto add_edit = [&](const std::string& name, const std::string& form, const std::string& help,
                              std::function<void(const std::string&)> take) {
        const auto take_each = [name, take = std::move(take)](const std::vector<std::string>& texts) {
            try {
                std::ranges::for_each(texts, take);
            } catch (const std::runtime_error& error) {
                throw CLI::ValidationError{name, error.what()};
            }
        };
        return command.add_option_function<std::vector<std::string>>(name, take_each, help)
            ->allow_extra_args(false)
            ->type_name(form);
    };
    const auto add_fault = [&](const std::string& name, Fault::Kind kind, const std::string& form,
                               const std::string& help) {
        return add_edit(name, form, help, [&edits, name, kind](const std::string& text) {
            edits.faults.emplace_back(parse_fault(kind, text)).text = name + ' ' + text;
        });
    };
    put_in_group(
        "Mappings",
        {add_edit("--map-address", "OLD=NEW", "In headers and in CM messages",
                  [&](const std::string& text) { add_address_mapping(mappings, text); }),
         add_edit("--map-qpn", "[ADDRESS/]OLD=NEW", "Of that host, or of any",
                  [&](const std::string& text) { mappings.qpns.push_back(parse_number_mapping(text)); }),
         add_edit("--map-psn", "[ADDRESS/]OLD=NEW", "Move that requester's PSNs, or everybody's, by as much",
                  [&](const std::string& text) { mappings.psns.push_back(parse_number_mapping(text)); }),
         command.add_flag("--anonymise,--anonymize", mappings.anonymises,
                          "Replace IP addresses, GIDs, MACs and GUIDs; leave other traffic out"),
         command.add_flag("--blank-payloads", mappings.blanks_payloads, "Put zeros in payloads and private data"),
         command.add_flag("--repair-icrc", mappings.repairs_checksums,
                          "Put wrong ICRCs, VCRCs and IPv4 checksums right")});
    using enum Fault::Kind;
    put_in_group("Faults, for PACKETS such as 27 or 5-9,12 or bth.opcode=17,every:3 or all",
                 {add_fault("--set", set, "FIELD=VALUE[@PACKETS]", "Set a header field, such as bth.resv6a=0x10"),
                  add_fault("--drop", drop, "PACKETS", "Leave them out"),
                  add_fault("--duplicate", duplicate, "PACKETS", "Repeat each"),
                  add_fault("--delay", delay, "SECONDS[@PACKETS]", "Hold them back, so that others overtake them"),
                  add_fault("--corrupt", corrupt, "PACKETS", "Flip a bit, which makes the ICRC wrong"),
                  add_fault("--mark-ecn", mark_congestion, "PACKETS", "Mark them as a congested switch does")});
}

CLI::App& add_rewrite(CLI::App& app, RewriteArguments& arguments) {
    CLI::App& command = add_command(app, "rewrite", "Edit a capture and keep it valid", arguments.format);
    command.add_option("IN", arguments.input, "A capture, or - for standard input")->type_name("");
    command.add_option("OUT", arguments.output, "A pcap to write; a pcapng if its name says so")->type_name("");
    command.add_flag("--list-fields", arguments.lists_fields, "List the fields that can be set or chosen by");
    add_edits(command, arguments.edits);
    return command;
}

void add_replay(CLI::App& app, ReplayArguments& arguments) {
    CLI::App& command =
        add_command(app, "replay", "Play one side of a capture against a live endpoint", arguments.format);
    command.add_option("FILE", arguments.input, "A capture, or - for standard input")->required()->type_name("");
    add_address(command, "--as", arguments.as, "The recorded host to play (default: the first packet's sender)");
    add_address(command, "--with", arguments.with, "The recorded host that the endpoint stands in for");
    add_values(command, "--connection", arguments.connections, parse_connection, a_connection,
               "Only this connection, by its number in 'check'")
        ->type_name("N");
    add_analysis_options(command, arguments.analysis);
    CLI::Option* record = add_record(command, arguments.record);
    command.add_flag("--dry-run", arguments.dry_run, "Show the plan and send nothing")->excludes(record);
    command.add_flag("--all", arguments.all, "In text, list every completion and divergence");
    command.add_flag("--progress", arguments.shows_progress, "Tell on standard error how far the round is");

    put_in_group(
        "Target",
        {command
             .add_option("--to", arguments.target,
                         "builtin (the default), rxe[:KERNEL], socket:LOCAL,REMOTE or iface:NAME")
             ->type_name("TARGET"),
         add_address(command, "--address", arguments.address, "Our live address (default: the recorded one)"),
         add_address(command, "--peer", arguments.peer, "The endpoint's live address (default: the recorded one)"),
         add_value(command, "--peer-mac", arguments.peer_mac, parse_mac, a_mac,
                   "Its MAC address, or its router's (default: ask for it)")
             ->type_name("MAC"),
         command.add_option("--run", arguments.command, "With rxe: play against this program, not the agent")
             ->type_name("COMMAND"),
         command.add_option("--agent", arguments.agent, "With a link: where the peer's agent listens")
             ->type_name("HOST:PORT|unix:PATH"),
         command.add_option("--token", arguments.token, "The token that the agent printed")
             ->envname("RDMASCOPE_TOKEN")
             ->type_name("TOKEN")});
    put_in_group(
        "Pace",
        {add_value(command, "--speed", arguments.speed, parse_factor, "a factor above 0",
                   "Keep the recorded timing, this many times as fast")
             ->type_name("FACTOR"),
         add_number<std::uint32_t>(command, "--loop", arguments.rounds, 1, UINT32_MAX,
                                   "Play this many rounds, while they match"),
         add_value(command, "--timeout", arguments.timeout, parse_seconds, a_time,
                   "How long a packet is awaited (default: 10; builtin: 30)")
             ->type_name("SECONDS"),
         command.add_flag("--raw", arguments.raw, "Send our side without waiting for answers, or checking them")
             ->excludes("--agent")});
    add_edits(command, arguments.edits);
}

void add_fixed_qps(CLI::App& command, replay::FixedQps& fixed) {
    CLI::Option* qpn =
        add_values(command, "--qpn", fixed.qpns, parse_qpn, a_qpn, "Have a QP of this number")->type_name("N");
    put_in_group(
        "Without CM",
        {qpn,
         add_values(command, "--peer-qpn", fixed.peer_qpns, parse_qpn, a_qpn, "The QP that it is connected to")
             ->type_name("N")
             ->needs(qpn),
         add_choice(command, "--service", fixed.service,
                    {{"rc", Service::rc}, {"uc", Service::uc}, {"ud", Service::ud}}, "Its service (default: rc)")
             ->needs(qpn),
         add_number<Psn>(command, "--psn", fixed.receive_psn, 0, Psn::modulus - 1,
                         "The first PSN that it expects (default: 0)")
             ->needs(qpn),
         add_number<Psn>(command, "--send-psn", fixed.send_psn, 0, Psn::modulus - 1,
                         "The PSN of its first request (default: 0)")
             ->needs(qpn),
         add_path_mtu(command, fixed.mtu, "Its path MTU (default: 1024)")->needs(qpn),
         add_number<QKey>(command, "--qkey", fixed.qkey, 0, UINT32_MAX, "Its Q_Key (default: 0x11111111)")
             ->needs(qpn)});
}

CLI::App& add_serve(CLI::App& app, ServeArguments& arguments) {
    CLI::App& command =
        add_command(app, "serve", "Be a live RDMA peer that says why it refuses a packet", arguments.format);
    replay::ServeOptions& options = arguments.options;
    command.add_option("--on", arguments.link, "socket:LOCAL,REMOTE or iface:NAME")->required()->type_name("LINK");
    add_address(command, "--address", arguments.address, "Our IP address")->required();
    add_address(command, "--peer", arguments.peer, "The only host that is heard; an interface needs it");
    add_value(command, "--mac", arguments.mac, parse_mac, a_mac,
              "Our MAC address on a socket (default: 02:00:00:00:00:03)")
        ->type_name("MAC");
    add_number<std::uint16_t>(command, "--port", options.port, 0, UINT16_MAX,
                              "The rdma_cm port to listen on (default: every service)");
    add_number<PKey>(command, "--pkey", options.pkey, 1, UINT16_MAX, "Our P_Key (default: 0xffff)");
    add_value(command, "--duration", arguments.duration, parse_seconds, a_time,
              "Stop after this long (default: at Ctrl-C)")
        ->type_name("SECONDS");
    add_record(command, arguments.record);
    command.add_flag("--all", arguments.all, "Log every message too");
    put_in_group("Messages",
                 {command.add_flag("--sink", options.sinks, "Take messages without echoing them"),
                  add_number<std::uint32_t>(command, "--receive-size", options.receive_size, 0, max_message_size,
                                            "The size of each receive (default: 1 MiB)"),
                  add_number<std::uint32_t>(command, "--send", options.greetings, 0, UINT32_MAX,
                                            "Send this many messages of zeros on each new connection"),
                  add_number<std::uint32_t>(command, "--send-size", options.greeting_size, 0, max_message_size,
                                            "Their size (default: 64)"),
                  add_number<std::uint64_t>(command, "--disconnect-after", options.disconnect_after, 0, UINT32_MAX,
                                            "Close a CM connection once it has brought this many")});
    put_in_group("Memory region", {add_number<MemoryKey>(command, "--rkey", options.region.key, 0, UINT32_MAX,
                                                         "Its R_Key (default: 0x1234)"),
                                   add_number<std::uint64_t>(command, "--region-address", options.region.address, 0,
                                                             UINT64_MAX, "Its address (default: 0x10000)"),
                                   add_number<std::uint64_t>(command, "--region-size", options.region.length, 0,
                                                             UINT64_MAX, "Its size (default: 16 MiB)")});
    add_fixed_qps(command, options.fixed);
    return command;
}

CLI::App& add_lab(CLI::App& app, LabArguments& arguments) {
    CLI::App& command = *app.add_subcommand("lab", "Keep Linux Soft-RoCE running in a VM, on a link");
    command.set_version_flag("--version", "rdmascope " RDMASCOPE_VERSION);
    command.add_option("KERNEL", arguments.kernel, "A Debian series such as 6.12, a .deb or a built tree")
        ->type_name("");
    command.add_option("--on", arguments.link, "socket:LOCAL,REMOTE or iface:NAME")->required()->type_name("LINK");
    add_values(command, "--address", arguments.addresses, parse_address, an_address, "The guest's IP addresses")
        ->required()
        ->type_name("ADDRESS");
    add_address(command, "--peer", arguments.peer, "The only host that it can reach; an interface needs it");
    command.add_option("--run", arguments.command, "Run this in the guest, and stop when it ends")
        ->type_name("COMMAND");
    command.add_option("--agent", arguments.agent, "Run the agent, for replays that connect here")
        ->type_name("HOST:PORT|unix:PATH");
    add_number<std::uint32_t>(command, "--mtu", arguments.link_mtu, 576, 9000, "Of its network card (default: 1500)");
    add_number<std::uint32_t>(command, "--memory", arguments.memory_mib, 256, 1 << 20,
                              "Its memory in MiB (default: 512)");
    add_value(command, "--duration", arguments.duration, parse_seconds, a_time,
              "Stop after this long (default: at Ctrl-C)")
        ->type_name("SECONDS");
    add_record(command, arguments.record);
    return command;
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
    RewriteArguments rewrite_arguments;
    ServeArguments serve_arguments;
    LabArguments lab_arguments;
    const CLI::App& check_command = add_check(app, check_arguments);
    const CLI::App& explain_command = add_explain(app, explain_arguments);
    const CLI::App& compare_command = add_compare(app, compare_arguments);
    add_replay(app, replay_arguments);
    const CLI::App& rewrite_command = add_rewrite(app, rewrite_arguments);
    const CLI::App& serve_command = add_serve(app, serve_arguments);
    const CLI::App& lab_command = add_lab(app, lab_arguments);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return Exit::clean;
    } catch (const CLI::ParseError& error) {
        throw std::runtime_error{fmt::format("{} (see --help)", error.what())};
    }
    if (app.get_subcommands().empty())
        throw std::runtime_error{"name a command: check, explain, compare, replay, rewrite, serve or lab (see --help)"};
    if (check_command.parsed()) return check(check_arguments);
    if (compare_command.parsed()) return compare_captures(compare_arguments);
    if (rewrite_command.parsed()) return rewrite(rewrite_arguments);
    if (serve_command.parsed()) return serve(serve_arguments);
    if (lab_command.parsed()) return run_lab(lab_arguments);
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
