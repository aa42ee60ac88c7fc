#include "cli/replay/replay_targets.hpp"

#include <fmt/format.h>

#include "cli/common/live.hpp"
#include "engine/base/errors.hpp"
#include "engine/capture/reader.hpp"
#include "engine/report/terminal.hpp"
#include "replay/os/sockets.hpp"
#include "replay/player/builtin_link.hpp"
#include "replay/player/live_play.hpp"
#include "replay/player/needs.hpp"
#include "replay/player/raw_play.hpp"
#include "replay/target/link/macs.hpp"

namespace rdmascope::cli {
namespace {

using namespace replay;
using namespace std::chrono_literals;

/// Fixed, so that a replay gives the same bytes every time.
constexpr std::uint32_t endpoint_seed = 4791;

constexpr Duration live_patience = 10s;
constexpr Duration live_quiet = 300ms;

PlayOptions options_for(const ReplayJob& job, bool is_live) {
    const ReplayArguments& arguments = job.arguments;
    PlayOptions options{.speed = arguments.speed};
    options.patience = arguments.timeout.value_or(is_live ? live_patience : options.patience);
    if (is_live) options.quiet = live_quiet;
    if (!job.injector.faults().empty()) options.injector = &job.injector;
    if (!arguments.shows_progress) return options;
    options.on_progress = [told = -1, is_json = arguments.format == Format::json](double share) mutable {
        const auto percent = static_cast<int>(share * 100);
        if (std::exchange(told, percent) == percent) return;
        if (is_json) return fmt::print(stderr, "{{\"percent_played\": {}}}\n", percent);
        complain(fmt::format("{}% played", percent));
    };
    return options;
}

std::string on_kernel(const ReplayArguments& arguments, std::string_view kernel) {
    return arguments.command.empty() ? std::string{kernel} : fmt::format("'{}' on {}", arguments.command, kernel);
}

/// Linux takes the path MTU from the interface, less up to 96 bytes of headers.
std::uint32_t link_mtu_for(const Plan& plan, const Needs& needs, const Hosts& hosts) {
    constexpr std::uint32_t usual = 1500;
    constexpr std::uint32_t headers = 200;
    const bool peer_proposes =
        plan.peer == PeerKind::application &&
        std::ranges::any_of(plan.channels, [](const Channel& it) { return it.calls && it.service != Service::ud; });
    // IPv6 takes no link that small.
    const bool must_be_small = needs.mtu < PathMtu::mtu1024 && peer_proposes && hosts.peer.address.is_ipv4();
    return needs.mtu > PathMtu::mtu1024 || must_be_small ? bytes_in(needs.mtu) + headers : usual;
}

void play_in_lab(ReplayReport& report, const std::string& kernel, const ReplayJob& job) {
    const ReplayArguments& arguments = job.arguments;
    const Needs needs = needs_of(report.plan);
    Guest guest{guest_for(report.plan, report.hosts, kernel, arguments.command), complain};
    report.against = on_kernel(arguments, guest.description());
    std::optional<RemoteTarget> agent;
    if (report.plan.peer == PeerKind::agent)
        check_device(needs, agent.emplace(guest.take_agent(), guest.token()).begin(report.hosts));

    EthernetPort port{guest.link(), report.hosts.ours, report.hosts.peer.address, job.tap,
                      patience_for_room(arguments.timeout)};
    // This also tells the guest our MAC address, which its CM would otherwise hold a first answer back for.
    port.find_peer();
    report.result = play_live(report.plan, report.hosts, {port, agent ? &*agent : nullptr, &guest},
                              options_for(job, true), arguments.rounds);
    report.trouble = guest.trouble();
    if (guest.runs_a_command()) report.application = {arguments.command, guest.exit_status(), guest.take_output()};
}

void check_frames_fit(const Link& link, const Needs& needs, const Hosts& hosts) {
    const std::size_t size =
        build_frame({.framing = roce_v2_for(hosts.ours.address)}, ByteVector(needs.transport_size)).size();
    if (const auto limit = link.frame_limit(); limit && size > *limit)
        refuse(needs.largest_packet,
               fmt::format("it makes a frame of {} bytes, and the interface takes {}; raise its MTU", size, *limit));
}

/// Each round reads the file again.
RawSteps steps_from_file(const Outline& outline, const ReplayArguments& arguments) {
    const auto for_each = [&outline, &arguments](const std::function<void(const Step&)>& visit) {
        std::uint64_t count = 0;
        const std::function<void(const Step&)> count_and_visit = [&](const Step& step) {
            ++count;
            visit(step);
        };
        Mapper mapper{arguments.edits.mappings};
        const auto reader = open_capture(arguments.input);
        for (auto batch = reader->next_batch(); !batch.empty(); batch = reader->next_batch()) {
            for (const Frame& frame : batch) {
                if (const auto mapped = mapper.apply(frame)) outline.with_step_for(*mapped, count_and_visit);
            }
        }
        if (count != outline.steps()) throw SystemError{arguments.input + " has changed during the replay"};
    };
    return {outline.steps(), for_each};
}

RawSteps steps_of(const Plan& plan) {
    return {plan.steps.size(), [&plan](const auto& visit) { std::ranges::for_each(plan.steps, visit); }};
}

void play_on_link(ReplayReport& report, const LinkName& name, const ReplayJob& job) {
    const ReplayArguments& arguments = job.arguments;
    const Needs needs = job.outline != nullptr ? Needs{.transport_size = job.outline->largest_transport(),
                                                       .largest_packet = job.outline->largest_frame()}
                                               : needs_of(report.plan);
    Hosts& hosts = report.hosts;
    const auto link = open_link(name, hosts.ours.address);
    check_frames_fit(*link, needs, hosts);
    std::optional<RemoteTarget> agent;
    if (report.plan.peer == PeerKind::agent) {
        const DeviceLimits limits = agent.emplace(connect_to(arguments.agent), arguments.token).begin(hosts);
        check_device(needs, limits);
        report.against = fmt::format("{} on {}", limits.name, arguments.target);
    }

    EthernetPort port{*link, hosts.ours, hosts.peer.address, job.tap, patience_for_room(arguments.timeout)};
    if (!settle_macs(port, *link, {arguments.mac, arguments.peer_mac}, hosts)) {
        report.remarks.add("the peer did not tell its MAC address, so 02:00:00:00:00:01 stands in; --peer-mac sets it");
        if (arguments.mac) report.remarks.add("a peer may stay silent if it has the address that --mac gives us");
    }
    const PlayOptions options = options_for(job, true);
    if (report.is_raw()) {
        const RawSteps steps =
            job.outline != nullptr ? steps_from_file(*job.outline, arguments) : steps_of(report.plan);
        report.result = play_raw(report.plan, steps, hosts, port, options, arguments.rounds);
    } else {
        report.result = play_live(report.plan, hosts, {port, agent ? &*agent : nullptr}, options, arguments.rounds);
    }
}

}  // namespace

GuestOptions guest_for(const Plan& plan, const Hosts& hosts, const std::string& kernel, const std::string& command) {
    const Needs needs = needs_of(plan);
    GuestOptions guest{.kernel = kernel,
                       .job = {.addresses = {hosts.peer.address},
                               .link_mtu = link_mtu_for(plan, needs, hosts),
                               .runs_agent = plan.peer == PeerKind::agent,
                               .command = command,
                               .awaits_listener = !command.empty() && needs.calls_first},
                       .mac = hosts.peer.mac};
    // Beyond half of this machine's memory, the agent's limit refuses the plan.
    const auto installed = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    guest.memory_mib += std::min(needs.memory + needs.memory / 8 + (needs.qps << 17), installed / 2) >> 20;
    return guest;
}

Destination parse_destination(const std::string& text) {
    constexpr std::string_view lab = "rxe:";
    if (text == "builtin") return {};
    if (text == "rxe" || text.starts_with(lab)) return {.kernel = text.substr(std::min(text.size(), lab.size()))};
    if (auto link = parse_link_name(text)) return {.link = std::move(link)};
    throw InputError{
        fmt::format("--to {}: a target is builtin, rxe[:KERNEL], socket:LOCAL,REMOTE or iface:NAME", text)};
}

std::string describe(const Destination& to, const ReplayArguments& arguments) {
    if (to.kernel) return on_kernel(arguments, "Linux Soft-RoCE");
    return to.link ? "the peer on " + arguments.target : "the built-in endpoint";
}

void play(ReplayReport& report, const Destination& to, const ReplayJob& job) {
    const ReplayArguments& arguments = job.arguments;
    if (to.kernel) {
        play_in_lab(report, *to.kernel, job);
    } else if (to.link) {
        play_on_link(report, *to.link, job);
    } else {
        const auto interruptible = [&](Time time, Bytes frame) {
            throw_if_interrupted();
            if (job.tap) job.tap(time, frame);
        };
        report.result = play_against_builtin(report.plan, report.hosts, endpoint_seed, interruptible,
                                             options_for(job, false), arguments.rounds);
    }
}

}  // namespace rdmascope::cli
