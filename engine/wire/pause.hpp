// Ethernet's link-level flow control: PAUSE, and its per-priority form, PFC.
#pragma once

#include "engine/wire/address.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope {

inline constexpr std::size_t priorities = 8;

/// A pause time counts in units of this many bit times.
inline constexpr std::uint32_t bits_per_quantum = 512;

struct Pause {
    std::optional<Mac> sender;
    bool is_per_priority = false;

    /// For each priority that the frame speaks of; 0 resumes it. A plain PAUSE has the first only.
    std::array<std::optional<std::uint16_t>, priorities> quanta;
};

std::optional<Pause> decode_pause(const Frame& frame);

/// What follows the Ethernet header.
ByteVector build_pause(const Pause& pause);

}  // namespace rdmascope
