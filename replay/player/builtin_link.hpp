// Joins a player to the built-in endpoint. Time is virtual: it jumps to the next deadline.
#pragma once

#include "replay/player/player.hpp"

namespace rdmascope::replay {

/// The seed decides the endpoint's QPNs, keys and PSNs. Time starts at zero. The loop ends at a round that does not
/// match.
Result play_against_builtin(const Plan& plan, const Hosts& hosts, std::uint32_t seed, const Tap& tap = {},
                            const PlayOptions& options = {}, std::uint32_t rounds = 1);

}  // namespace rdmascope::replay
