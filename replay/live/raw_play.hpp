// Sends a raw replay on a link, as fast as that takes it or at the recorded pace.
#pragma once

#include "replay/live/sealer.hpp"
#include "replay/live/station.hpp"
#include "replay/player/player.hpp"

namespace rdmascope::replay {

/// Throws if the link fails.
Result play_raw(const Plan& plan, const RawSteps& steps, const Hosts& hosts, Station& station,
                const PlayOptions& options, std::uint32_t rounds);

}  // namespace rdmascope::replay
