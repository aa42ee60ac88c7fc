#include <fmt/format.h>

#include "cli/common/input.hpp"
#include "cli/common/live.hpp"
#include "cli/common/outputs.hpp"
#include "cli/replay/replay_targets.hpp"
#include "engine/base/errors.hpp"
#include "engine/capture/mapped_file.hpp"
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

void require_intact(const MappedFile* file, const ReplayArguments& arguments) {
    if (file != nullptr && !file->is_intact())
        throw SystemError{display_name(arguments.input) + " has changed or failed to read during the replay"};
}

/// The plan holds all that it needs, so the trace ends here. For the built-in endpoint its packets stay in the file, if
/// that can be mapped. A real peer must not be sent what a changed file holds.
ReplayReport plan_from_file(const ReplayArguments& arguments, const Destination& to,
                            std::shared_ptr<const MappedFile>& file) {
    const auto reader = open_capture(arguments.input);
    if (!to.kernel && !to.link) file = reader->map();
    replay::TraceRecorder recorder{arguments.as, arguments.with,
                                   file ? std::shared_ptr<const Bytes>{file, &file->bytes()} : nullptr};
    Analyser analyser{arguments.analysis, recorder};
    analyse_input(arguments, *reader, analyser);
    require_intact(file.get(), arguments);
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

Exit plan_and_play(const ReplayArguments& arguments, std::shared_ptr<const MappedFile>& file) {
    const Destination to = parse_destination(arguments.target);
    check_arguments(arguments, to);
    std::optional<replay::Outline> outline;
    if (is_sent_from_its_file(arguments, to)) outline.emplace(arguments.as, arguments.with);
    // Never destroyed: the program ends after this, and freeing each step would only delay that. The pointer tells a
    // leak checker so.
    [[gnu::used]] static ReplayReport* kept = nullptr;
    kept = new ReplayReport{outline ? outline_file(arguments, to, *outline) : plan_from_file(arguments, to, file)};
    ReplayReport& report = *kept;

    replay::catch_interrupts();
    Recording recording{arguments.record, to.kernel || to.link ? Remains::whole_frames : Remains::nothing};
    if (!arguments.dry_run) {
        Injector injector{arguments.edits.faults};
        play(report, to, {arguments, recording.tap(), injector, outline ? &*outline : nullptr});
        complain_of_unused(injector);
    }
    require_intact(file.get(), arguments);
    if (arguments.format == Format::json) {
        print_json(report);
    } else {
        print_text(report, arguments.all);
    }
    // A listing of the steps reads the file too.
    require_intact(file.get(), arguments);
    recording.finish();
    return went_well(report) ? Exit::clean : Exit::found;
}

}  // namespace

Exit replay_capture(const ReplayArguments& arguments) {
    std::shared_ptr<const MappedFile> file;
    try {
        return plan_and_play(arguments, file);
    } catch (const std::bad_alloc&) {
        require_intact(file.get(), arguments);
        throw SystemError{
            "out of memory: a replay holds the two hosts' packets, and the memory that they write; replay a part of "
            "the capture"};
    } catch (const std::exception&) {
        require_intact(file.get(), arguments);
        throw;
    }
}

}  // namespace rdmascope::cli
