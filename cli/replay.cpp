#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.hpp"
#include "cli/replay_report.hpp"
#include "engine/capture/writer.hpp"
#include "replay/trace/planner.hpp"

namespace rdmascope::cli {
namespace {

/// Fixed, so that a replay gives the same bytes every time.
constexpr std::uint32_t endpoint_seed = 4791;

bool is_same_file(const std::string& input, const std::string& output) {
    struct stat in{};
    struct stat out{};
    const bool exist =
        (input == "-" ? fstat(STDIN_FILENO, &in) : stat(input.c_str(), &in)) == 0 && stat(output.c_str(), &out) == 0;
    return exist && in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

void check_arguments(const ReplayArguments& arguments) {
    if (arguments.target != "builtin")
        throw std::runtime_error{fmt::format("--to {}: the only target is builtin", arguments.target)};
    if (arguments.record == "-") throw std::runtime_error{"--record needs a file: standard output carries the report"};
    if (is_same_file(arguments.input, arguments.record))
        throw std::runtime_error{fmt::format("--record {} would overwrite the input", arguments.record)};
}

Gid live_address(std::string_view option, const std::optional<Address>& given, const Gid& planned) {
    if (!given) return planned;
    const auto gid = given->gid();
    if (!gid || gid->is_zero() || gid->is_multicast())
        throw std::runtime_error{
            fmt::format("{} {}: the live link is RoCEv2, and needs a host's IP address", option, to_string(*given))};
    return *gid;
}

replay::Hosts live_hosts(const ReplayArguments& arguments, const replay::Plan& plan) {
    replay::Hosts hosts;
    const Gid ours = hosts.ours.address = live_address("--address", arguments.address, plan.our_address);
    const Gid peer = hosts.peer.address = live_address("--peer", arguments.peer, plan.peer_address);
    if (ours == peer || ours.is_ipv4() != peer.is_ipv4()) {
        throw std::runtime_error{fmt::format(
            "the live addresses {} and {} must differ and be of one IP version; set both --address and --peer",
            to_string(ours), to_string(peer))};
    }
    return hosts;
}

/// The plan holds all that it needs, so the trace ends here.
ReplayReport plan_from_file(const ReplayArguments& arguments) {
    replay::TraceRecorder recorder{arguments.as, arguments.with};
    Analyser analyser{arguments.analysis, recorder};
    const auto problem = analyse_file(arguments.input, analyser);
    if (problem && !problem->ends_mid_record)
        throw std::runtime_error{"a damaged capture is not replayed; 'rdmascope check' reports on its sound part"};
    const replay::Trace trace = std::move(recorder).take(analyser);

    ReplayReport report{.as = trace.ours, .with = trace.peer};
    report.plan = replay::plan_replay(trace, arguments.analysis, report.remarks);
    report.hosts = live_hosts(arguments, report.plan);
    return report;
}

}  // namespace

Exit replay_capture(const ReplayArguments& arguments) {
    check_arguments(arguments);
    ReplayReport report = plan_from_file(arguments);

    std::vector<TimedFrame> frames;
    if (!arguments.dry_run) {
        const auto record = [&](Time time, Bytes frame) { frames.push_back({time, to_vector(frame)}); };
        report.result = replay::play_against_builtin(report.plan, report.hosts, endpoint_seed,
                                                     arguments.record.empty() ? replay::Tap{} : record);
    }
    if (arguments.format == Format::json) {
        print_json(report);
    } else {
        print_text(report, arguments.all);
    }
    if (!arguments.record.empty()) write_capture(arguments.record, frames);
    return !report.result || report.result->outcome == replay::Outcome::matched ? Exit::clean : Exit::found;
}

}  // namespace rdmascope::cli
