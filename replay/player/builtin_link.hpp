// Joins a player to the built-in endpoint. Time is virtual: it jumps to the next deadline.
#pragma once

#include <functional>

#include "replay/player/player.hpp"

namespace rdmascope::replay {

/// A packet of ours that the endpoint did not act on.
struct Refusal {
    FrameNumber frame = 0;
    Disposition why = Disposition::accepted;
};

struct BuiltinResult : Result {
    std::vector<Refusal> refusals;
};

/// Sees each frame that crosses the link, either way. Time starts at zero.
using Tap = std::function<void(Time, Bytes)>;

/// The seed decides the endpoint's QPNs, keys and PSNs.
BuiltinResult play_against_builtin(const Plan& plan, const Hosts& hosts, std::uint32_t seed, const Tap& tap = {});

}  // namespace rdmascope::replay
