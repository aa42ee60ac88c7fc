#include "replay/player/builtin_link.hpp"

#include <fmt/core.h>

#include "replay/target/builtin.hpp"

namespace rdmascope::replay {
namespace {

constexpr Duration time_per_frame = std::chrono::microseconds{1};

/// A few bytes of a trace can ask the endpoint for gigabytes.
std::uint64_t frame_limit(const Plan& plan) {
    return 64 * plan.steps.size() + 1'000'000;
}

}  // namespace

BuiltinResult play_against_builtin(const Plan& plan, const Hosts& hosts, std::uint32_t seed, const Tap& tap) {
    BuiltinTarget target{hosts, plan.peer_pkeys, seed};
    Device& device = target.device();
    Player player{plan, hosts, target};
    std::vector<Refusal> refusals;
    Time now{};
    const auto cross = [&](Bytes frame) {
        if (tap) tap(now, frame);
        now += time_per_frame;
    };
    const auto drain_endpoint = [&] {
        const std::uint64_t before = player.result().received;
        for (player.collect_reports(); const auto frame = device.poll_transmit(now); player.collect_reports()) {
            cross(*frame);
            player.on_frame(*frame);
            if (player.result().received > frame_limit(plan))
                throw std::runtime_error{fmt::format(
                    "gave up after {} frames from the endpoint, far more than the trace holds", frame_limit(plan))};
        }
        return player.result().received != before;
    };

    while (true) {
        const auto sent = player.poll_transmit(now);
        if (sent) {
            cross(sent->bytes);
            const Disposition disposition = device.on_frame(now, sent->bytes);
            if (disposition != Disposition::accepted && disposition != Disposition::duplicate)
                refusals.push_back({sent->frame, disposition});
        }
        if (drain_endpoint() || sent) continue;
        const auto deadline = player.next_deadline();
        if (!deadline) return {player.result(), std::move(refusals)};
        now = std::max(now, std::min(*deadline, device.next_deadline().value_or(Time::max())));
        device.on_timer(now);
    }
}

}  // namespace rdmascope::replay
