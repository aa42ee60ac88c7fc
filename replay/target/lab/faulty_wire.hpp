// Joins two guests' network cards, with faults half-way and taps around those.
#pragma once

#include <map>

#include "engine/wire/editing/injector.hpp"
#include "replay/os/waiting.hpp"
#include "replay/target/link/link.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

/// Each place sees both directions.
enum class TapPlace : std::uint8_t {
    before_faults,  ///< frames as their senders send them
    after_faults,   ///< frames as their receivers get them
    server,         ///< what the server sends and gets
    client,
};

inline std::string_view to_string(TapPlace place) {
    return std::array{"before", "after", "server", "client"}.at(raw(place));
}

using Taps = std::map<TapPlace, Tap>;

/// For the faults, RDMA packets are numbered from 1 as they come. Other frames do not count, since how many of them
/// there are changes from run to run.
class FaultyWire {
public:
    FaultyWire(Link& server, Link& client, Injector& injector, Taps taps)
        : ways_{Way{server, client, TapPlace::server, TapPlace::client},
                Way{client, server, TapPlace::client, TapPlace::server}},
          injector_{injector},
          taps_{std::move(taps)} {}

    /// Carries what it can, and says what to wait for, and until when at most.
    std::optional<Time> carry(WaitList& list);

    bool is_empty() const { return ways_[0].in_flight.empty() && ways_[1].in_flight.empty(); }

    /// When a fault first hit a packet.
    std::optional<Time> first_hit() const { return first_hit_; }

private:
    struct Way {
        Link& from;
        Link& to;
        TapPlace sender;
        TapPlace receiver;
        std::multimap<Time, ByteVector> in_flight;  ///< by when they are due
    };

    void take_in(Way& way, Way& back);
    void show(std::initializer_list<TapPlace> places, Time time, Bytes frame) const;
    std::optional<Time> deliver(Way& way) const;

    std::array<Way, 2> ways_;
    Injector& injector_;
    Taps taps_;
    FrameNumber packets_ = 0;
    std::optional<Time> first_hit_;
};

}  // namespace rdmascope::replay
