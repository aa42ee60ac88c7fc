#include "engine/analysis/congestion/pause_tracker.hpp"

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

using namespace std::chrono_literals;

constexpr std::array usual_speeds{100e9, 50e9, 40e9, 25e9, 10e9};

/// How long a sender takes to stop, and to start again.
constexpr Duration reaction_time = 20us;
constexpr Duration max_restart = 100us;

/// Either makes a wait worth a verdict.
constexpr double notable_share = 0.05;
constexpr Duration notable_wait = 10ms;

std::uint8_t usual_priority(std::uint8_t dscp) {
    return dscp >> 3;
}

Duration length_at(double speed, std::uint16_t quanta) {
    return std::chrono::round<Duration>(std::chrono::duration<double>{quanta * double{bits_per_quantum} / speed});
}

}  // namespace

void Pauser::pause(const Moment& from, Duration length, Duration doubt) {
    intervals_.add(from.time, length);
    if (latest_.from.frame == 0 || from.time > latest_.until) {
        longest_ = longest();
        previous_until_ = latest_.until;
        latest_.from = from;
    }
    latest_.until = from.time + length;
    doubt_ = doubt;
}

void Pauser::resume(Time now) {
    intervals_.cut(now);
    latest_.until = std::min(latest_.until, now);
    doubt_ = {};
}

void Pauser::weigh_silence(PauseEffect& effect, Time from, Time until) const {
    const Duration stopped = paused(from, until);
    const bool is_paused = until < latest_.until;
    if (is_paused && until - latest_.from.time > reaction_time) {
        effect.ignored += stopped;
        return;
    }
    // A packet that was held leaves as soon as it may.
    const Duration idle = until - (is_paused ? previous_until_ : latest_.until);
    if (idle <= std::max(max_restart, stopped / 4) + doubt_) effect.waited += stopped;
}

bool Pauser::held_up(const Traffic& traffic, const PauseEffect& effect) const {
    const bool is_large_share =
        frames > 1 && share_of(effect.waited, traffic.last - traffic.first.time) >= notable_share;
    return effect.waited > effect.ignored && (is_large_share || effect.waited >= notable_wait);
}

bool Pauser::applies_to(const Traffic& traffic, const Address& destination) const {
    if (traffic.packets == 0 || !traffic.dscp || (host && host != destination)) return false;
    if (mac && mac == traffic.source_mac) return false;
    // A port goes by either the tag or the DSCP, and the capture does not show which.
    return !priority || priority == traffic.priority || priority == usual_priority(*traffic.dscp);
}

bool PauseTracker::add(const Pause& pause, const Frame& frame) {
    bool has_room = true;
    for (std::uint8_t index = 0; index < priorities; ++index) {
        const auto quanta = pause.quanta.at(index);
        const std::pair key{pause.sender, pause.is_per_priority ? std::optional{index} : std::nullopt};
        const bool is_known = latest_.contains(key);
        if (!quanta || (!is_known && *quanta == 0)) continue;
        if (!is_known && pausers_.size() == limits::pausers.max) {
            has_room = false;
            continue;
        }

        Latest& latest = latest_.try_emplace(key, Latest{pausers_.size()}).first->second;
        if (!is_known) {
            Pauser& added = pausers_.emplace_back();
            std::tie(added.mac, added.priority) = key;
            added.first_frame = frame.number;
        }
        Pauser& pauser = pausers_[latest.index];
        ++pauser.frames;
        if (*quanta != 0) {
            const Duration length = length_of(*quanta);
            const Duration longest = is_speed_assumed() ? length_at(usual_speeds.back(), *quanta) : length;
            pauser.pause({frame.number, frame.time}, length, longest - length);
        } else if (latest.quanta != 0) {
            // A port resumes only what it takes to be paused still.
            const auto fits = std::ranges::find_if(usual_speeds, [&](double speed) {
                return length_at(speed, latest.quanta) >= frame.time - latest.time;
            });
            if (fits != usual_speeds.end()) assumed_speed_ = std::min(assumed_speed_, *fits);
            pauser.pause({frame.number, latest.time}, length_of(latest.quanta), {});
            pauser.resume(frame.time);
        }
        latest = {latest.index, frame.time, *quanta};
    }
    return has_room;
}

void PauseTracker::follow(Traffic& traffic, const Address& destination, Time time) const {
    for (std::size_t index = 0; index < pausers_.size() && time > traffic.previous; ++index) {
        const Pauser& pauser = pausers_[index];
        if (!pauser.has_paused_since(traffic.previous) || !pauser.applies_to(traffic, destination)) continue;
        auto effect = std::ranges::find(traffic.pauses, index, &PauseEffect::pauser);
        if (effect == traffic.pauses.end()) effect = traffic.pauses.insert(effect, {index});
        pauser.weigh_silence(*effect, traffic.previous, time);
    }
}

void PauseTracker::name_host(const Mac& mac, const Address& address) {
    const auto [entry, is_new] = hosts_.try_emplace(mac, address);
    if (entry->second != address) entry->second.reset();
    for (Pauser& pauser : pausers_) {
        if (pauser.mac == mac) pauser.host = entry->second;
    }
}

std::vector<PauseSummary> PauseTracker::summarise(Time from, Time until) const {
    std::vector<PauseSummary> summaries;
    summaries.reserve(pausers_.size());
    for (const Pauser& pauser : pausers_) {
        const Duration paused = pauser.paused(from, until);
        summaries.push_back(
            {static_cast<const PausingPort&>(pauser), paused, share_of(paused, until - from), link_speed()});
    }
    return summaries;
}

Duration PauseTracker::length_of(std::uint16_t quanta) const {
    return length_at(link_speed(), quanta);
}

std::optional<std::uint8_t> priority_of(const Traffic& traffic) {
    // A tag with priority 0 is mostly just a VLAN.
    if (traffic.priority.value_or(0) != 0 || !traffic.dscp) return traffic.priority;
    return usual_priority(*traffic.dscp);
}

}  // namespace rdmascope
