#include "cli/replay/replay.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"

namespace rdmascope::cli {

Command add_replay(CLI::App& app) {
    const auto kept = std::make_shared<ReplayArguments>();
    ReplayArguments& arguments = *kept;
    CLI::App& command =
        add_command(app, "replay", "Play one side of a capture against a live endpoint", arguments.format);
    command.add_option("FILE", arguments.input, "A capture, or - for standard input")->required()->type_name("");
    add_address(command, "--as", arguments.as, "The recorded host to play (default: the first packet's sender)");
    add_address(command, "--with", arguments.with, "The recorded host that the endpoint stands in for");
    add_values(command, "--connection", arguments.connections, parse_connection, a_connection,
               "Only this connection, by its number in 'check'")
        ->type_name("N");
    add_analysis_options(command, arguments.analysis);
    add_number<std::uint64_t>(
        command, "--memory-limit", arguments.memory_limit_mib, 1, std::uint64_t{1} << 32,
        fmt::format("The most that the peer may have to register (default: {})", arguments.memory_limit_mib))
        ->type_name("MIB");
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
         add_value(command, "--mac", arguments.mac, parse_mac, a_mac,
                   "Our MAC address on a socket (default: one that the peer does not have)")
             ->type_name("MAC"),
         add_value(command, "--peer-mac", arguments.peer_mac, parse_mac, a_mac,
                   "The endpoint's MAC address, or its router's (default: ask for it)")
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
    return {&command, [kept] { return replay_capture(*kept); }};
}

}  // namespace rdmascope::cli
