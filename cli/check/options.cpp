#include "cli/check/check.hpp"

#include "cli/check/metrics_server.hpp"
#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"
#include "engine/input/fabric_files.hpp"

namespace rdmascope::cli {
namespace {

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
                    "Only the connection with this number")
             ->type_name("N"),
         add_values(command, "--rule", criteria.rules, parse_rule, a_rule,
                    "Only the findings of this rule, and their connections")
             ->type_name("RULE"),
         add_values(command, "--ignore", criteria.silenced, parse_rule, a_rule, "Hide the findings of this rule")
             ->type_name("RULE"),
         add_value(command, "--from", criteria.from, parse_seconds, a_time,
                   "Only from this time on, in seconds since the first frame or since the epoch")
             ->type_name("SECONDS"),
         add_value(command, "--until", criteria.until, parse_seconds, a_time, "Only up to this time")
             ->type_name("SECONDS")});
}

CLI::Option* add_live_options(CLI::App& command, CheckArguments& arguments) {
    LiveOptions& live = arguments.live;
    CLI::Option* interface =
        command
            .add_option("-i,--interface", live.interface,
                        "Capture on this interface or RDMA device, and print findings as they occur")
            ->type_name("INTERFACE")
            ->group("Live capture");
    for (CLI::Option* option :
         {command.add_option("--filter", live.filter, "Capture only the frames that match this tcpdump filter")
              ->type_name("BPF"),
          add_value(command, "--duration", arguments.duration, parse_seconds, a_time,
                    "Stop after this long (default: at Ctrl-C)")
              ->type_name("SECONDS"),
          add_number<std::uint64_t>(command, "--count", arguments.count, 1, INT64_MAX, "Stop after this many frames"),
          add_number<int>(command, "--snap-length", live.snap_length, 64, 262144,
                          "Keep only this many bytes of each frame; the ICRC of a longer frame is not checked"),
          add_number<int>(command, "--buffer-size", live.buffer_mebibytes, 1, 2047,
                          "The size of the kernel's capture buffer (default: 64)")
              ->type_name("MIB"),
          command.add_flag_callback(
              "--no-promiscuous", [&live] { live.is_promiscuous = false; },
              "Do not capture frames for other hosts, such as those from a mirror port"),
          add_value(command, "--metrics", arguments.metrics, parse_metrics_place, "PORT or HOST:PORT",
                    "Serve Prometheus metrics at this port; on 127.0.0.1 unless you name a host")
              ->type_name("[HOST:]PORT"),
          add_record(command, arguments.record, "Also write the frames to a capture file"),
          command.get_option("--force")})
        option->needs(interface)->group(interface->get_group());
    return interface;
}

}  // namespace

Command add_check(CLI::App& app) {
    const auto kept = std::make_shared<CheckArguments>();
    CheckArguments& arguments = *kept;
    CLI::App& command = add_command(app, "check", "Say what is wrong in a capture");
    add_choice(command, "--format", arguments.format,
               {{"text", Format::text},
                {"json", Format::json},
                {"csv", Format::csv},
                {"html", Format::html},
                {"perfetto", Format::perfetto}},
               "The output format (default: text); csv is the table of connections, html is one page for a ticket, and "
               "perfetto is a trace for ui.perfetto.dev");
    CLI::Option* files =
        command
            .add_option(
                "FILE", arguments.inputs,
                "Capture files, which are merged by time, or - for standard input; with --hex, also the hex itself")
            ->type_name("");
    add_fail_on(command, arguments.fail_on);
    add_analysis_options(command, arguments.analysis);
    add_value(command, "--link-speed", arguments.analysis.link_speed, parse_gigabits, "a speed in Gb/s",
              "The link speed, which determines how long a pause frame pauses")
        ->type_name("GBPS");
    add_hosts_file(command, arguments.analysis.host_names);
    command
        .add_option_function<std::string>(
            "--topology", [&arguments](const std::string& path) { arguments.analysis.topology = read_topology(path); },
            "A file with a line for each switch port: its MAC, what it faces, and optionally its switch and its name")
        ->type_name("FILE");
    Choices<std::optional<GroupBy>> keys;
    for (const GroupBy key : {GroupBy::host, GroupBy::pair, GroupBy::source_port, GroupBy::dscp})
        keys.emplace_back(to_string(key), key);
    add_choice(command, "--group-by", arguments.group_by, keys,
               "Add up the connections by host, host pair, UDP source port or DSCP");
    add_choice(command, "--series", arguments.series,
               {{"host", SeriesBy::host}, {"pair", SeriesBy::pair}, {"connection", SeriesBy::connection}},
               "In CSV or JSON, give the figures of each host, host pair or connection over time")
        ->excludes("--group-by");
    command.add_flag("--messages", arguments.lists_messages, "In CSV, give a row for each message")
        ->excludes("--group-by", "--series");
    command.add_flag("--all", arguments.all, "In text output, list every finding and connection");
    add_number<std::size_t>(command, "--keep-connections", arguments.kept_connections, 1, limits::connections.max,
                            fmt::format("Keep this many connections in memory although they have ended or are idle "
                                        "(default: {} that have ended, and {} in all)",
                                        limits::ended_connections.max, limits::idle_connections.max));
    add_criteria(command, arguments.criteria);
    command
        .add_flag("--window", arguments.narrows_figures,
                  "Count only the time between --from and --until in the figures (default: whole connections)")
        ->group("Selection");
    CLI::Option* hex =
        command.add_flag("--hex", arguments.hex, "Read packets as hex text, for example from a simulator");
    add_choice(command, "--hex-start", arguments.hex_start,
               {{"ethernet", LinkType::ethernet}, {"ip", LinkType::ip}, {"lrh", LinkType::infiniband}},
               "The header that the hex starts with (default: detect it)")
        ->needs(hex);
    add_number<std::size_t>(command, "--hex-reverse", arguments.hex_reversed_word_size, 2, 65536,
                            "The hex is bus words of this many bytes, each with its first byte last")
        ->type_name("BYTES")
        ->needs(hex);
    command.add_flag("--show-icrc", arguments.show_icrc, "With --hex, show the masked bytes that the ICRC covers")
        ->needs(hex);
    add_live_options(command, arguments)->excludes(files, hex);
    command.add_flag_callback(
        "--exact", [&arguments] { arguments.analysis.fidelity = Fidelity::exact; },
        "The capture loses and damages nothing, as in a simulator, so every gap and wrong ICRC is the sender's error");
    return {&command, [kept] { return check(*kept); }};
}

}  // namespace rdmascope::cli
