#include "cli/shrink/shrink.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/target_options.hpp"

namespace rdmascope::cli {

Command add_shrink(CLI::App& app) {
    using enum replay::Symptom::Kind;
    const auto kept = std::make_shared<ShrinkArguments>();
    ShrinkArguments& arguments = *kept;
    CLI::App& command = add_command(app, "shrink", "Reduce a capture to the few packets that still make a target fail",
                                    arguments.format);
    command.footer(
        "Exit status: 0 if the files have been written; 2 if the capture causes no symptom, or if the search could not "
        "be finished.");
    command.add_option("IN", arguments.input, "A capture, or - for standard input")->required()->type_name("");
    add_capture_output(command, "OUT", arguments.output, "The capture to write: .pcap or .pcapng, with or without .gz")
        ->required();
    add_force(command, arguments.forces);
    command.add_option("--probe", arguments.probe, "The probe to write (default: OUT with the extension .probe)")
        ->type_name("FILE");
    add_choice(command, "--keep", arguments.keep,
               {{"crash", crash}, {"failure", failure}, {"divergence", divergence}, {"refusal", refusal}},
               "The symptom to keep (default: the first of these that the capture causes); failure needs --run");
    add_address(command, "--as", arguments.as, "The recorded host to play (default: the first packet's sender)");
    add_address(command, "--with", arguments.with, "The recorded host that the target replaces");
    add_analysis_options(command, arguments.analysis);
    add_number<std::uint32_t>(command, "--max-replays", arguments.max_replays, 1, UINT32_MAX,
                              "Stop the search after this many replays (default: 1000)");
    add_target_options(command, arguments.target,
                       {.address = "Our IP address (default: the recorded one)",
                        .peer = "The target's IP address (default: the recorded one)",
                        .timeout = "How long to wait for a packet (default: 2; builtin: 30; --run: 1 to 10)"});
    CLI::Option* run =
        command
            .add_option("--run", arguments.target.command, "With rxe: shrink against this program instead of the agent")
            ->type_name("COMMAND")
            ->excludes("--probe");
    put_in_group(target_group, {run, add_side_channel(command, arguments.side_channel_port)->needs(run)});
    add_profile_options(command, arguments.target);
    add_value(command, "--quiet", arguments.quiet, parse_seconds, a_time,
              "How long to keep receiving after the last packet of a replay (default: 0.3; builtin: 0.1)")
        ->type_name("SECONDS")
        ->group(target_group);
    return {&command, [kept] { return shrink(*kept); }};
}

}  // namespace rdmascope::cli
