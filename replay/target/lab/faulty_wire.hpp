// Joins two guests' network cards, with faults half-way and a tap on each side of those.
#pragma once

#include <map>

#include "engine/wire/editing/injector.hpp"
#include "replay/os/waiting.hpp"
#include "replay/target/link/link.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

/// Each sees both directions, and may be empty.
struct Taps {
    Tap before_faults;  ///< frames as their senders sent them
    Tap after_faults;   ///< frames as their receivers get them
};

/// For the faults, RDMA packets are numbered from 1 as they come. Other frames do not count, since how many of them
/// there are changes from run to run.
class FaultyWire {
public:
    FaultyWire(Link& one, Link& other, Injector& injector, Taps taps)
        : ways_{Way{one, other}, Way{other, one}}, injector_{injector}, taps_{std::move(taps)} {}

    /// Carries what it can, and says what to wait for, and until when at most.
    std::optional<Time> carry(WaitList& list);

    bool is_empty() const { return ways_[0].in_flight.empty() && ways_[1].in_flight.empty(); }

private:
    struct Way {
        Link& from;
        Link& to;
        std::multimap<Time, ByteVector> in_flight;  ///< by when they are due
    };

    void take_in(Way& way);
    std::optional<Time> deliver(Way& way) const;

    std::array<Way, 2> ways_;
    Injector& injector_;
    Taps taps_;
    FrameNumber packets_ = 0;
};

}  // namespace rdmascope::replay
