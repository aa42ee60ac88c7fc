#include "cli/probe/probe_target.hpp"

#include <fmt/format.h>

#include <random>

#include "cli/replay/replay_targets.hpp"
#include "engine/report/terminal.hpp"
#include "replay/probe/builtin_dut.hpp"
#include "replay/probe/live_run.hpp"

namespace rdmascope::cli {
namespace {

using probes::IpVersion;

/// The first address is taken away again, which leaves a hole in the GID table ahead of the others.
replay::GuestOptions guest_to_probe(const std::string& kernel, const std::vector<replay::Hosts>& pairs) {
    constexpr std::uint32_t for_largest_path_mtu = 4400;
    const Gid passing = Gid::from(std::array<Byte, 4>{203, 0, 113, 254});
    replay::GuestOptions guest{.kernel = kernel,
                               .job = {.addresses = {passing},
                                       .link_mtu = for_largest_path_mtu,
                                       .runs_agent = true,
                                       .command = "busybox ip address del " + to_string(passing) + "/32 dev eth0"},
                               .mac = pairs.front().peer.mac};
    for (const replay::Hosts& hosts : pairs) guest.job.addresses.push_back(hosts.peer.address);
    return guest;
}

}  // namespace

ProbeTarget::ProbeTarget(const std::string& name, const DeviceArguments& device, const probes::RunOptions& options)
    : name_{name}, pairs_{host_pairs(device)}, options_{options} {
    const Destination to = parse_destination(name);
    is_device_ = to.link.has_value();
    if (pairs_.empty()) pairs_ = {probes::example_hosts(IpVersion::v4)};
    if (device.addresses.empty() && !to.link) pairs_.push_back(probes::example_hosts(IpVersion::v6));
    if (to.kernel) rig_ = std::make_unique<replay::LiveDut>(guest_to_probe(*to.kernel, pairs_), complain);
    if (to.link) rig_ = std::make_unique<replay::LiveDut>(device_on(*to.link, device, options.patience));
    // A device may remember an earlier run.
    if (to.link) options_.serial = std::random_device{}();
}

std::optional<replay::Hosts> ProbeTarget::hosts_for(const probes::Probe& probe) const {
    for (const IpVersion version : probe.over) {
        for (const replay::Hosts& hosts : pairs_) {
            if (hosts.ours.address.is_ipv4() == (version == IpVersion::v4)) return hosts;
        }
    }
    return std::nullopt;
}

ProbeRun ProbeTarget::run(const probes::Probe& probe, std::vector<StoredFrame>& frames) {
    const auto hosts = hosts_for(probe);
    if (!hosts) {
        return {{.outcome = probes::Outcome::not_applicable,
                 .got = fmt::format("--address and --peer name no IPv{} pair",
                                    probe.over.front() == IpVersion::v4 ? 4 : 6)}};
    }
    const replay::Tap tap = [&](Time time, Bytes frame) {
        replay::throw_if_interrupted();
        frames.push_back({time, LinkType::ethernet, to_vector(frame)});
    };
    const Time started = replay::clock_now();
    ProbeRun run;
    if (rig_) {
        ++options_.serial;
        auto [result, trouble] = run_live(probe, *rig_, *hosts, tap, options_);
        run = {.result = std::move(result), .trouble = std::move(trouble)};
    } else {
        probes::BuiltinDut bench{probe, *hosts, options_.serial, tap};
        run.result = run_probe(probe, bench, options_);
    }
    run.time = replay::clock_now() - started;
    return run;
}

std::string ProbeTarget::description() const {
    if (!rig_) return "the built-in endpoint";
    return rig_->description().empty() ? name_ : rig_->description();
}

}  // namespace rdmascope::cli
