#pragma once

#include "replay/player/builtin_link.hpp"

namespace rdmascope::test {

/// Against the built-in endpoint, with the plan's own addresses.
inline replay::Result play_plan(const replay::Plan& plan, std::uint32_t seed = 1, const replay::Tap& tap = {}) {
    return replay::play_against_builtin(plan, {.ours = {plan.our_address}, .peer = {plan.peer_address}}, seed, tap);
}

}  // namespace rdmascope::test
