// Sends a raw replay on a link, as fast as that takes it or at the recorded pace.
#pragma once

#include "replay/player/player.hpp"
#include "replay/target/link/ethernet_port.hpp"

namespace rdmascope::replay {

/// The steps of one round. They need not all be in memory at once.
struct RawSteps {
    std::uint64_t count = 0;
    std::function<void(const std::function<void(const Step&)>&)> for_each;
};

/// Throws if the link fails.
Result play_raw(const Plan& plan, const RawSteps& steps, const Hosts& hosts, EthernetPort& port,
                const PlayOptions& options, std::uint32_t rounds);

}  // namespace rdmascope::replay
