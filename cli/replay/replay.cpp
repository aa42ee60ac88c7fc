#include <fmt/format.h>

#include "cli/common/input.hpp"
#include "cli/common/live.hpp"
#include "cli/common/outputs.hpp"
#include "cli/replay/replay_play.hpp"
#include "engine/base/errors.hpp"
#include "replay/planner/planner.hpp"
#include "replay/planner/trace/server_search.hpp"
#include "replay/player/ordering_cause.hpp"
#include "replay/player/side_channel_cause.hpp"

namespace rdmascope::cli {
namespace {

void analyse_input(const ReplayArguments& arguments, CaptureReader& reader, Analyser& analyser) {
    const Mappings& mappings = arguments.edits.mappings;
    Mapper mapper{mappings};
    const auto problem =
        analyse_file(reader, display_name(arguments.input), analyser, true, mappings.is_empty() ? nullptr : &mapper);
    require_whole_packets(display_name(arguments.input), analyser.totals());
    complain_of_unused(mapper);
    if (analyser.overflow())
        throw InputError{"a capture beyond that limit is not replayed; split it by time (editcap -c) or by host"};
    if (problem && !problem->ends_mid_record)
        throw InputError{"a damaged capture is not replayed; 'rdmascope check' reports on the part that can be read"};
}

class MappedFrames {
public:
    explicit MappedFrames(const ReplayArguments& arguments) : reader_{open_capture(arguments.input)} {
        if (!arguments.edits.mappings.is_empty()) mapper_.emplace(arguments.edits.mappings);
    }

    const Frame* next() {
        while (!batch_.empty() || !(batch_ = reader_->next_batch()).empty()) {
            const Frame& frame = std::exchange(batch_, batch_.subspan(1)).front();
            if (!mapper_) return &frame;
            mapped_ = mapper_->apply(frame);
            if (mapped_) return &*mapped_;
        }
        return nullptr;
    }

private:
    std::unique_ptr<CaptureReader> reader_;
    std::optional<Mapper> mapper_;
    std::optional<Frame> mapped_;
    std::span<const Frame> batch_;
};

/// The payloads of a large file are read again. Those of a small one or of a pipe are copied.
std::optional<replay::RereadableCapture> rereadable_capture(const ReplayArguments& arguments) {
    constexpr std::uintmax_t large = 16 << 20;
    std::error_code is_no_file;
    if (arguments.input == "-" || std::filesystem::file_size(arguments.input, is_no_file) < large || is_no_file)
        return std::nullopt;
    const auto open = [&arguments] {
        try {
            return [frames = std::make_shared<MappedFrames>(arguments)] { return frames->next(); };
        } catch (const CaptureError& error) {
            throw SystemError{fmt::format("{} has changed during the replay, and cannot be read again: {}",
                                          arguments.input, error.what())};
        }
    };
    return replay::RereadableCapture{arguments.input, open};
}

/// This takes a pass of its own, so nothing is found in a pipe.
std::optional<Address> server_in(const ReplayArguments& arguments) {
    std::error_code is_no_file;
    if (arguments.input == "-" || !std::filesystem::is_regular_file(arguments.input, is_no_file)) return std::nullopt;
    replay::ServerSearch search;
    for (MappedFrames frames{arguments}; const auto frame = frames.next();) {
        if (const auto packet = decode(*frame)) search.add(*packet);
    }
    return search.server();
}

replay::HostChoice hosts_for(const ReplayArguments& arguments, const replay::TargetSpec& to) {
    return {.clients = arguments.as,
            .peer = arguments.plays_every_client && !arguments.with ? server_in(arguments) : arguments.with,
            .takes_every_client = arguments.plays_every_client,
            .plays_multicast = to.may_use_multicast() && !arguments.leaves_multicast_out};
}

replay::Trace trace_in(const ReplayArguments& arguments, const replay::HostChoice& hosts, CaptureReader& reader,
                       replay::PeerKind peer) {
    replay::TraceRecorder recorder{hosts, rereadable_capture(arguments)};
    if (peer == replay::PeerKind::application && !arguments.leaves_side_channel_out) recorder.keep_tcp();
    Analyser analyser{arguments.analysis, recorder};
    analyse_input(arguments, reader, analyser);
    return std::move(recorder).take(analyser);
}

ReplayReport plan_from_file(const ReplayArguments& arguments, const replay::TargetSpec& to) {
    const auto reader = open_capture(arguments.input);
    const replay::PeerKind peer = arguments.raw ? replay::PeerKind::unheard : peer_kind_of(to);
    if (arguments.side_channel_port && peer != replay::PeerKind::application)
        throw InputError{
            "--side-channel needs an application as the target: use --run, or a link without --agent and --raw"};
    replay::Trace trace = trace_in(arguments, hosts_for(arguments, to), *reader, peer);
    if (!arguments.connections.empty()) replay::keep_connections(trace, arguments.connections);

    ReplayReport report{.as = trace.hosts.clients, .with = trace.peer, .against = to.description()};
    report.plan = replay::plan_replay(std::move(trace),
                                      {arguments.analysis, peer, arguments.memory_limit_mib << 20,
                                       arguments.side_channel_port, arguments.sends_in_order},
                                      report.remarks);
    report.hosts = to.hosts(report.plan.clients(), report.plan.peer_address, report.plan.groups);
    if (const auto port = arguments.side_channel_port; port && report.plan.side_channels.empty()) {
        const auto& left_out = report.plan.left_out_tcp;
        throw InputError{"--side-channel: " +
                         (left_out.empty()
                              ? fmt::format("the capture has no TCP connection to port {} between the two hosts", *port)
                              : explain(left_out.front()))};
    }
    if (const auto why = why_no_program_can_connect(report.plan);
        why && peer == replay::PeerKind::application && to.is_in_lab())
        throw InputError{*why};
    return report;
}

bool went_well(const ReplayReport& report) {
    const bool has_failed = report.application && report.application->exit_status.value_or(0) != 0;
    return !report.result || (report.result->outcome == replay::Outcome::matched && !has_failed && !report.trouble);
}

Exit plan_and_play(const ReplayArguments& arguments) {
    const replay::TargetSpec to{arguments.target};
    std::vector<std::string> inputs = to.input_files();
    inputs.push_back(arguments.input);
    check_outputs({arguments.record}, inputs);
    ReplayReport report = plan_from_file(arguments, to);

    replay::catch_interrupts();
    Recording recording{arguments.record, to.is_live() ? Remains::whole_frames : Remains::nothing};
    if (!arguments.dry_run) play_and_report(report, to, arguments, recording.tap());
    if (report.result && !went_well(report) && !report.trouble && !arguments.leaves_side_channel_out)
        report.side_channel_cause = replay::explain_by_side_channel(report.plan, *report.result, report.application);
    if (report.result && !report.trouble) report.ordering_cause = explain_by_ordering(report.plan, *report.result);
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
            "out of memory: a replay holds the packets in flight, and the memory that they write; replay a part of "
            "the capture"};
    }
}

}  // namespace rdmascope::cli
