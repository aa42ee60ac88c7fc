#include "cli/shrink/shrink_target.hpp"

#include <random>

#include "engine/base/errors.hpp"
#include "engine/report/terminal.hpp"
#include "replay/player/builtin_link.hpp"
#include "replay/player/live_play.hpp"
#include "replay/player/needs.hpp"
#include "replay/probe/builtin_dut.hpp"
#include "replay/probe/live_run.hpp"

namespace rdmascope::cli {

ShrinkTarget::ShrinkTarget(const ShrinkArguments& arguments)
    : arguments_{arguments}, to_{parse_destination(arguments.target)}, pairs_{host_pairs(arguments.device)} {
    if (pairs_.size() > 1) throw InputError{"shrink takes one --address and one --peer"};
    if (to_.link) {
        rig_.emplace(device_on(*to_.link, arguments.device, arguments.timeout));
    } else {
        refuse_device_options(arguments.device);
    }
}

void ShrinkTarget::set_up(const replay::Plan& plan) {
    if (std::exchange(is_set_up_, true)) return;
    if (pairs_.empty()) {
        replay::Hosts& hosts = pairs_.emplace_back();
        hosts.ours.address = plan.our_address;
        hosts.peer.address = plan.peer_address;
    }
    if (to_.kernel) rig_.emplace(guest_for(plan, pairs_.front(), *to_.kernel, {}), complain);
}

replay::Symptoms ShrinkTarget::play(const replay::Plan& plan) {
    constexpr Duration live_patience_for_each = std::chrono::seconds{2};
    set_up(plan);
    // The rig keeps its tap for longer than this call.
    const auto seen = std::make_shared<replay::Symptoms>(pairs_.front().peer.address);
    const replay::Tap tap = [seen](Time /*time*/, Bytes frame) {
        replay::throw_if_interrupted();
        seen->on_frame(frame);
    };
    replay::PlayOptions options;
    options.patience = arguments_.timeout.value_or(rig_ ? live_patience_for_each : options.patience);
    if (!rig_) {
        seen->on_result(replay::play_against_builtin(plan, pairs_.front(), 0, tap, options));
        return *seen;
    }
    const replay::LivePeer peer = rig_->begin(pairs_.front(), tap);
    check_device(needs_of(plan), rig_->limits());
    seen->on_result(play_live(plan, rig_->hosts(), peer, options, 1));
    if (const auto trouble = rig_->end()) seen->on_kernel_trouble(trouble->headline);
    return *seen;
}

probes::Result ShrinkTarget::run(const probes::Probe& probe) {
    probes::RunOptions options{.serial = std::random_device{}()};
    options.patience = arguments_.timeout.value_or(options.patience);
    if (rig_) return run_live(probe, *rig_, pairs_.front(), {}, options).result;
    probes::BuiltinDut bench{probe, pairs_.front(), 0};
    return run_probe(probe, bench, options);
}

}  // namespace rdmascope::cli
