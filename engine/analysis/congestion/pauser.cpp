#include "engine/analysis/congestion/pauser.hpp"

#include <fmt/format.h>

namespace rdmascope {
namespace {

using namespace std::chrono_literals;

/// How long a sender takes to stop, and to start again.
constexpr Duration reaction_time = 20us;
constexpr Duration max_restart = 100us;

/// Either makes a wait worth a verdict.
constexpr double notable_share = 0.05;
constexpr Duration notable_wait = 10ms;

std::uint8_t usual_priority(std::uint8_t dscp) {
    return dscp >> 3;
}

}  // namespace

void Pauser::add(const Moment& sent, std::uint16_t quanta) {
    ++frames;
    const Duration since_previous = sent.time - sent_;
    if (quanta == 0 && quanta_ != 0) {
        speed_.note_resume(quanta_, since_previous);
        end_latest_pause_after(std::clamp(since_previous, Duration{}, speed_.length_of(quanta_)));
    } else if (awaits_restart() && sent.time > latest_.until && since_previous <= speed_.max_length_of(quanta_)) {
        // No packet has passed since the previous pause, so on a slower link that pause has lasted until now.
        end_latest_pause_after(since_previous);
        latest_.needs_slower_link = true;
    }
    sent_ = sent.time;
    quanta_ = quanta;
    has_restarted_ = false;
    if (quanta == 0) return;

    if (latest_.from.frame == 0 || sent.time > latest_.until) {
        if (latest_.length() > longest_.length()) longest_ = latest_;
        previous_until_ = latest_.until;
        latest_ = {sent};
    }
    end_latest_pause_after(speed_.length_of(quanta));
}

void Pauser::end_latest_pause_after(Duration length) {
    if (latest_.until == sent_ + length) return;
    intervals_.add(sent_, length);
    latest_.until = sent_ + length;
}

void Pauser::note_packet(Time time) {
    if (!awaits_restart() || time - sent_ < LinkSpeed::time_to_stop(quanta_)) return;
    has_restarted_ = true;
    speed_.note_restart(quanta_, time - sent_);
    end_latest_pause_after(speed_.length_of(quanta_));
}

std::optional<Pauser::Stretch> Pauser::storm(Time capture_end) const {
    Stretch latest = latest_;
    latest.until = std::min(latest.until, capture_end);
    Stretch longest = latest.length() > longest_.length() ? latest : longest_;
    return longest.length() >= min_storm ? std::optional{longest} : std::nullopt;
}

bool Pauser::is_on_path_of(const PathClass& flow) const {
    if (!flow.traffic_class.dscp) return false;
    if (place.faces) return place.faces == flow.source;
    return (!place.host || place.host == flow.destination) && (!mac || mac != flow.source_mac);
}

bool Pauser::applies_to(const PathClass& flow) const {
    // A port goes by either the tag or the DSCP, and the capture does not show which.
    const TrafficClass& traffic = flow.traffic_class;
    return (!priority || priority == traffic.priority || priority == usual_priority(traffic.dscp.value_or(0))) &&
           is_on_path_of(flow);
}

bool Pauser::applies_to(const Flow& flow) const {
    return applies_to(PathClass::of(flow));
}

void Pauser::weigh_silence(PauseEffect& effect, Time from, Time until) const {
    const Duration stopped = paused(from, until);
    const bool is_paused = until < latest_.until;
    // A packet that was held leaves as soon as it may. The pause ends later if the link is slower than assumed.
    const Duration idle = until - (is_paused ? previous_until_ : latest_.until);
    const Duration doubt = speed_.max_length_of(quanta_) - speed_.length_of(quanta_);
    // One packet after a whole storm's silence does not show that the sender ignores the pauses.
    if (is_paused && from <= latest_.from.time + reaction_time && until - latest_.from.time >= min_storm) return;
    if (is_paused && until - latest_.from.time > reaction_time) {
        effect.ignored += stopped;
    } else if (idle <= std::max(max_restart, stopped / 4) + doubt) {
        effect.waited += stopped;
    } else {
        return;
    }
    effect.pauses.add({1, latest_.from, std::min(until, latest_.until)});
}

/// The capture point then sees packets that were queued in the switches, even while their sender is stopped.
bool Pauser::is_upstream_of_capture(const Flow& flow) const {
    return place.faces && is_routed(flow.traffic);
}

bool Pauser::is_ignored_by(const Flow& flow, const PauseEffect& effect) const {
    return effect.ignored > effect.waited && applies_to(flow) && !is_upstream_of_capture(flow);
}

Duration Pauser::wait_of(const Flow& flow, const PauseEffect& effect) const {
    if (!applies_to(flow) || is_ignored_by(flow, effect)) return {};
    const Duration wait = effect.waited + (is_upstream_of_capture(flow) ? effect.ignored : Duration{});
    const bool is_large_share =
        frames > 1 && share_of(wait, flow.traffic.last - flow.traffic.first.time) >= notable_share;
    return is_large_share || wait >= notable_wait ? wait : Duration{};
}

std::optional<PauseWait> longest_wait_of(const Flow& flow, std::span<const Pauser> pausers) {
    PauseWait longest;
    for (const PauseEffect& effect : flow.traffic.congestion->pauses) {
        const Pauser& pauser = pausers[effect.pauser];
        if (const Duration wait = pauser.wait_of(flow, effect); wait > longest.length)
            longest = {&pauser, wait, effect.pauses};
    }
    return longest.pauser != nullptr ? std::optional{longest} : std::nullopt;
}

bool is_priority_guessed(const TrafficClass& traffic) {
    // A tag with priority 0 is mostly just a VLAN.
    return traffic.priority.value_or(0) == 0 && traffic.dscp;
}

std::optional<std::uint8_t> priority_of(const TrafficClass& traffic) {
    return is_priority_guessed(traffic) ? usual_priority(traffic.dscp.value_or(0)) : traffic.priority;
}

std::string describe_class(const TrafficClass& traffic) {
    const int priority = priority_of(traffic).value_or(0);
    if (!traffic.dscp) return fmt::format("SL {}", priority);
    return fmt::format("DSCP {}, {}priority {}", *traffic.dscp, is_priority_guessed(traffic) ? "probably " : "",
                       priority);
}

}  // namespace rdmascope
