// How a replay went.
#pragma once

#include <functional>

#include "engine/wire/frame.hpp"
#include "replay/verbs/commands.hpp"

namespace rdmascope::replay {

enum class Outcome : std::uint8_t { matched, diverged, stalled };

inline std::string_view to_string(Outcome outcome) {
    return std::array{"matched", "diverged", "stalled"}.at(raw(outcome));
}

struct Divergence {
    FrameNumber frame = 0;
    std::string expected;
    std::string got;
};

/// A packet of ours that the built-in endpoint did not act on.
struct Refusal {
    FrameNumber frame = 0;
    Disposition why = Disposition::accepted;
};

struct NumberedEvent {
    FrameNumber frame = 0;  ///< the latest that its channel had got to
    Event event;
};

struct Result {
    Outcome outcome = Outcome::matched;
    std::uint32_t rounds = 1;
    std::uint64_t sent = 0;
    std::uint64_t repeated = 0;  ///< of those: beyond the trace, because the live peer asked for them
    std::uint64_t received = 0;
    std::vector<Divergence> divergences;  ///< a stall is one, which got nothing
    std::vector<Completed> completions;   ///< each has the frame that started its message as its ID
    std::vector<NumberedEvent> events;
    std::vector<Refusal> refusals;

    /// The counts add up. All else is the later round's.
    void follow(const Result& earlier) {
        rounds += earlier.rounds;
        sent += earlier.sent;
        repeated += earlier.repeated;
        received += earlier.received;
    }
};

/// Sees each frame that crosses the link, either way.
using Tap = std::function<void(Time, Bytes)>;

}  // namespace rdmascope::replay
