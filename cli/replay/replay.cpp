#include <fmt/format.h>

#include "cli/common/input.hpp"
#include "cli/common/live.hpp"
#include "cli/common/outputs.hpp"
#include "cli/replay/replay_targets.hpp"
#include "engine/base/errors.hpp"
#include "replay/planner/planner.hpp"

namespace rdmascope::cli {
namespace {

void check_arguments(const ReplayArguments& arguments, const Destination& to) {
    const auto refuse_if = [](bool is_wrong, const std::string& why) {
        if (is_wrong) throw InputError{why};
    };
    check_outputs({arguments.record}, {arguments.input});
    refuse_if(!arguments.command.empty() && !to.kernel, "--run starts a program in the lab, so it needs --to rxe");
    refuse_if(!arguments.agent.empty() && !to.link, "--agent needs --to LINK, the way to the agent's device");
    refuse_if(!arguments.agent.empty() && arguments.token.empty() && !arguments.dry_run,
              "--agent needs the token that the agent printed, in RDMASCOPE_TOKEN or --token");
    refuse_if(arguments.mac && !to.link, "--mac needs --to socket:LOCAL,REMOTE");
    if (to.link) check_own_mac(arguments.mac, *to.link);
    refuse_if(arguments.peer_mac && !to.link, "--peer-mac needs --to LINK");
    refuse_if(to.link && to.link->is_interface() && !(arguments.address && arguments.peer),
              "on an interface nothing is sent without both --address and --peer, since the recorded addresses are "
              "other people's");
}

replay::PeerKind kind_of_peer(const ReplayArguments& arguments, const Destination& to) {
    using enum replay::PeerKind;
    if (arguments.raw) return unheard;
    if (to.kernel) return arguments.command.empty() ? agent : application;
    if (to.link) return arguments.agent.empty() ? application : agent;
    return builtin;
}

replay::Hosts live_hosts(const ReplayArguments& arguments, const replay::Plan& plan) {
    replay::Hosts hosts;
    hosts.ours.address = arguments.address ? host_address("--address", *arguments.address) : plan.our_address;
    hosts.peer.address = arguments.peer ? host_address("--peer", *arguments.peer) : plan.peer_address;
    check_pair(hosts.ours.address, hosts.peer.address);
    return hosts;
}

void analyse_input(const ReplayArguments& arguments, CaptureReader& reader, Analyser& analyser) {
    const Mappings& mappings = arguments.edits.mappings;
    Mapper mapper{mappings};
    const auto problem =
        analyse_file(reader, display_name(arguments.input), analyser, true, mappings.is_empty() ? nullptr : &mapper);
    require_whole_packets(display_name(arguments.input), analyser.totals());
    complain_of_unused(mapper);
    if (problem && !problem->ends_mid_record)
        throw InputError{"a damaged capture is not replayed; 'rdmascope check' reports on its sound part"};
}

/// Reading a large file twice is quicker than filling memory with it. A small one may be looped many times.
bool is_sent_from_its_file(const ReplayArguments& arguments, const Destination& to) {
    constexpr std::uintmax_t large = 16 << 20;
    std::error_code is_no_file;
    return arguments.raw && to.link && !arguments.dry_run && arguments.connections.empty() && arguments.input != "-" &&
           std::filesystem::file_size(arguments.input, is_no_file) >= large && !is_no_file;
}

ReplayReport outline_file(const ReplayArguments& arguments, const Destination& to, replay::Outline& outline) {
    Analyser analyser{arguments.analysis, outline};
    analyse_input(arguments, *open_capture(arguments.input), analyser);
    ReplayReport report{.against = describe(to, arguments)};
    report.plan = outline.finish(report.remarks);
    report.as = outline.trace().ours;
    report.with = outline.trace().peer;
    report.hosts = live_hosts(arguments, report.plan);
    return report;
}

/// The plan holds a copy of every packet that it needs, so a later change to the file cannot affect the replay.
ReplayReport plan_from_file(const ReplayArguments& arguments, const Destination& to) {
    const auto reader = open_capture(arguments.input);
    replay::TraceRecorder recorder{arguments.as, arguments.with};
    Analyser analyser{arguments.analysis, recorder};
    analyse_input(arguments, *reader, analyser);
    replay::Trace trace = std::move(recorder).take(analyser);
    if (!arguments.connections.empty()) replay::keep_connections(trace, arguments.connections);

    ReplayReport report{.as = trace.ours, .with = trace.peer, .against = describe(to, arguments)};
    report.plan = replay::plan_replay(
        trace, {arguments.analysis, kind_of_peer(arguments, to), arguments.memory_limit_mib << 20}, report.remarks);
    report.hosts = live_hosts(arguments, report.plan);
    if (report.plan.peer == replay::PeerKind::application && to.kernel &&
        std::ranges::all_of(report.plan.channels, [](const replay::Channel& it) { return it.is_set_up_by_hand(); }))
        throw InputError{
            "--run reaches an application through CM, and the trace has none; without --run, the agent stands in"};
    return report;
}

bool went_well(const ReplayReport& report) {
    const bool has_failed = report.application && report.application->exit_status.value_or(0) != 0;
    return !report.result || (report.result->outcome == replay::Outcome::matched && !has_failed && !report.trouble);
}

Exit plan_and_play(const ReplayArguments& arguments) {
    const Destination to = parse_destination(arguments.target);
    check_arguments(arguments, to);
    std::optional<replay::Outline> outline;
    if (is_sent_from_its_file(arguments, to)) outline.emplace(arguments.as, arguments.with);
    ReplayReport report = outline ? outline_file(arguments, to, *outline) : plan_from_file(arguments, to);

    replay::catch_interrupts();
    Recording recording{arguments.record, to.kernel || to.link ? Remains::whole_frames : Remains::nothing};
    if (!arguments.dry_run) {
        Injector injector{arguments.edits.faults};
        play(report, to, {arguments, recording.tap(), injector, outline ? &*outline : nullptr});
        complain_of_unused(injector);
    }
    if (arguments.format == Format::json) {
        print_json(report);
    } else {
        print_text(report, arguments.all);
    }
    recording.finish();
    return went_well(report) ? Exit::clean : Exit::found;
}

}  // namespace

Exit replay_capture(const ReplayArguments& arguments) {
    try {
        return plan_and_play(arguments);
    } catch (const std::bad_alloc&) {
        throw SystemError{
            "out of memory: a replay holds the two hosts' packets, and the memory that they write; replay a part of "
            "the capture"};
    }
}

}  // namespace rdmascope::cli
