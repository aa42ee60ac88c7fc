// Joins a player to a live peer, in real time.
#pragma once

#include "replay/player/player.hpp"
#include "replay/target/open_target.hpp"

namespace rdmascope::replay {

/// The loop ends at a round that does not match. A guest's crash is a divergence; any other failure throws.
/// An agent's first session must have begun.
Result play_live(const Plan& plan, const Hosts& hosts, const LivePeer& peer, PlayOptions options, std::uint32_t rounds);

}  // namespace rdmascope::replay
