// For how long one port has paused one priority, and whom that stopped.
#pragma once

#include "engine/analysis/congestion/link_speed.hpp"
#include "engine/analysis/congestion/port_map.hpp"
#include "engine/base/accrued_time.hpp"

namespace rdmascope {

/// What decides which ports may pause a flow.
struct PathClass {
    Address source;
    Address destination;
    std::optional<Mac> source_mac;
    TrafficClass traffic_class;

    static PathClass of(const Flow& flow) {
        const Traffic& traffic = flow.traffic;
        return {flow.key.source, flow.key.destination, traffic.source_mac, {traffic.dscp, traffic.priority}};
    }
    auto operator<=>(const PathClass&) const = default;
};

struct PausingPort {
    std::optional<Mac> mac;
    std::optional<std::uint8_t> priority;  ///< nothing for PAUSE, which stops them all
    PortPlace place;
    FrameNumber first_frame = 0;
    std::uint64_t frames = 0;
};

class Pauser : public PausingPort {
public:
    /// A pause and its renewals.
    struct Stretch {
        Moment from;
        Time until{};
        bool needs_slower_link = false;  ///< at the assumed speed, the pause would have ended between two renewals

        Duration length() const { return until - from.time; }
    };

    /// A pause that is renewed for this long is a storm.
    static constexpr Duration min_storm = std::chrono::milliseconds{100};

    Pauser(const PausingPort& port, std::optional<double> link_speed) : PausingPort{port}, speed_{link_speed} {}

    /// A pause time of 0 resumes the traffic.
    void add(const Moment& sent, std::uint16_t quanta);

    /// Whether the next packet that this applies to will tell something about the link speed.
    bool awaits_restart() const { return quanta_ != 0 && !has_restarted_; }
    void note_packet(Time time);

    /// How long the priority was stopped between two times.
    Duration paused(Time from, Time until) const { return intervals_.within(from, until); }
    bool has_paused_since(Time time) const { return latest_.until > time; }
    const AccruedTime& intervals() const { return intervals_; }
    const LinkSpeed& speed() const { return speed_; }

    /// The longest stretch within the capture, if it is long enough.
    std::optional<Stretch> storm(Time capture_end) const;

    /// Whether the flow's packets may cross this port's link towards the port.
    bool is_on_path_of(const PathClass& flow) const;
    bool applies_to(const PathClass& flow) const;
    bool applies_to(const Flow& flow) const;

    /// Adds what a sender's silence between two of its packets says.
    void weigh_silence(PauseEffect& effect, Time from, Time until) const;

    /// For how long the flow's sender was stopped. It is 0 if the sender went on, or if the wait is too short to
    /// matter.
    Duration wait_of(const Flow& flow, const PauseEffect& effect) const;

    /// Whether the flow's sender has visibly sent during these pauses more than it has waited.
    bool is_ignored_by(const Flow& flow, const PauseEffect& effect) const;

private:
    void end_latest_pause_after(Duration length);
    bool is_upstream_of_capture(const Flow& flow) const;

    LinkSpeed speed_;
    AccruedTime intervals_{limits::pause_intervals.max};
    Stretch latest_;
    Stretch longest_;
    Time previous_until_{};

    // These are of the latest frame.
    Time sent_{};
    std::uint16_t quanta_ = 0;
    bool has_restarted_ = false;
};

struct PauseWait {
    const Pauser* pauser = nullptr;
    Duration length{};
    Occurrences pauses;
};

/// The pauses of several ports overlap, so the port that has stopped the flow longest stands for all.
std::optional<PauseWait> longest_wait_of(const Flow& flow, std::span<const Pauser> pausers);

/// The priority that traffic most likely has: that of its VLAN tag, or else the usual one for its DSCP.
std::optional<std::uint8_t> priority_of(const TrafficClass& traffic);

/// Whether that priority is only the DSCP divided by 8. Switches and NICs can map a DSCP to any priority.
bool is_priority_guessed(const TrafficClass& traffic);

/// Such as "DSCP 26, probably priority 3", or "SL 1".
std::string describe_class(const TrafficClass& traffic);

}  // namespace rdmascope
