// Works out for how long each port has paused each priority.
#pragma once

#include <map>

#include "engine/analysis/events/options.hpp"
#include "engine/analysis/flow/traffic.hpp"
#include "engine/base/time_intervals.hpp"
#include "engine/wire/pause.hpp"

namespace rdmascope {

struct PausingPort {
    std::optional<Mac> mac;
    std::optional<std::uint8_t> priority;  ///< nothing for PAUSE, which stops them all
    std::optional<Address> host;           ///< if the RDMA packets of just one address come from this MAC
    FrameNumber first_frame = 0;
    std::uint64_t frames = 0;
};

struct PauseSummary : PausingPort {
    Duration paused{};
    double share = 0;  ///< of the capture's time
    double link_speed = 0;
};

/// One port's pauses of one priority.
class Pauser : public PausingPort {
public:
    /// A pause and its renewals.
    struct Stretch {
        Moment from;
        Time until{};

        Duration length() const { return until - from.time; }
    };

    /// It may last `doubt` longer, if the link is slower than assumed.
    void pause(const Moment& from, Duration length, Duration doubt);
    void resume(Time now);

    /// How long the priority was stopped between two times.
    Duration paused(Time from, Time until) const { return intervals_.within(from, until); }
    bool has_paused_since(Time time) const { return latest_.until > time; }
    const TimeIntervals& intervals() const { return intervals_; }
    const Stretch& longest() const { return latest_.length() > longest_.length() ? latest_ : longest_; }

    /// Whether this is meant for packets of that traffic on their way to `destination`.
    bool applies_to(const Traffic& traffic, const Address& destination) const;

    /// Adds what a sender's silence between two of its packets says.
    void weigh_silence(PauseEffect& effect, Time from, Time until) const;

    /// Whether the sender obeyed this, and waited long enough to matter.
    bool held_up(const Traffic& traffic, const PauseEffect& effect) const;

private:
    TimeIntervals intervals_{limits::pause_intervals.max};
    Stretch latest_;
    Stretch longest_;
    Time previous_until_{};
    Duration doubt_{};
};

class PauseTracker {
public:
    explicit PauseTracker(const AnalysisOptions& options) : options_{options} {}

    /// False if there is no room for its port or one of its priorities.
    bool add(const Pause& pause, const Frame& frame);

    /// A packet of this traffic has just been counted.
    void follow(Traffic& traffic, const Address& destination, Time time) const;

    /// RDMA packets from this address come from this MAC.
    void name_host(const Mac& mac, const Address& address);

    const std::vector<Pauser>& pausers() const { return pausers_; }

    /// In the same order, for a capture between these times.
    std::vector<PauseSummary> summarise(Time from, Time until) const;

    /// In bits a second. Unless the user gave it, the fastest usual speed that the frames do not rule out.
    double link_speed() const { return options_.link_speed.value_or(assumed_speed_); }
    bool is_speed_assumed() const { return !options_.link_speed; }

private:
    struct Latest {
        std::size_t index = 0;
        Time time{};
        std::uint16_t quanta = 0;
    };

    Duration length_of(std::uint16_t quanta) const;

    const AnalysisOptions& options_;
    double assumed_speed_ = 100e9;
    std::vector<Pauser> pausers_;
    std::map<std::pair<std::optional<Mac>, std::optional<std::uint8_t>>, Latest> latest_;
    std::map<Mac, std::optional<Address>> hosts_;  ///< nothing for a router, which sends for several
};

/// The priority that traffic most likely has: that of its VLAN tag, or else the usual one for its DSCP.
std::optional<std::uint8_t> priority_of(const Traffic& traffic);

}  // namespace rdmascope
