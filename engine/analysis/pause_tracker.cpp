#include "engine/analysis/pause_tracker.hpp"

#include "engine/analysis/figures.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t max_spans = 2048;
constexpr std::size_t max_pausers = 1024;
constexpr std::array usual_speeds{100e9, 50e9, 40e9, 25e9, 10e9};

std::uint8_t usual_priority(std::uint8_t dscp) {
    return dscp >> 3;
}

Duration length_at(double speed, std::uint16_t quanta) {
    return std::chrono::round<Duration>(std::chrono::duration<double>{quanta * double{bits_per_quantum} / speed});
}

}  // namespace

void Pauser::pause(Time from, Duration length) {
    if (!spans_.empty()) from = std::max(from, spans_.back().from);
    resume(from);
    if (spans_.size() == max_spans) {
        for (std::size_t i = 0; i < max_spans / 2; ++i) {
            const Span& second = spans_[2 * i + 1];
            spans_[i] = {spans_[2 * i].from, second.until, spans_[2 * i].paused_before,
                         spans_[2 * i].paused + second.paused};
        }
        spans_.resize(max_spans / 2);
    }
    const Duration before = spans_.empty() ? Duration{} : spans_.back().paused_before + spans_.back().paused;
    spans_.push_back({from, from + length, before, length});
}

void Pauser::resume(Time now) {
    if (spans_.empty()) return;
    Span& latest = spans_.back();
    latest.until = std::clamp(now, latest.from, latest.until);
    latest.paused = latest.until - latest.from;
}

Duration Pauser::paused_before(Time time) const {
    const auto behind = std::ranges::upper_bound(spans_, time, {}, &Span::from);
    if (behind == spans_.begin()) return {};
    const Span& span = *std::prev(behind);
    return span.paused_before +
           std::chrono::round<Duration>(span.paused * share_of(time - span.from, span.until - span.from));
}

bool Pauser::stops(const Traffic& traffic, const Address& destination) const {
    if (traffic.packets == 0 || !traffic.dscp || (host && host != destination)) return false;
    // A port goes by either the tag or the DSCP, and the capture does not show which.
    return !priority || priority == traffic.priority || priority == usual_priority(*traffic.dscp);
}

void PauseTracker::add(const Pause& pause, const Frame& frame) {
    for (std::uint8_t index = 0; index < priorities; ++index) {
        const auto quanta = pause.quanta.at(index);
        const std::pair key{pause.sender, pause.is_per_priority ? std::optional{index} : std::nullopt};
        const bool is_known = latest_.contains(key);
        if (!quanta || (!is_known && (*quanta == 0 || pausers_.size() == max_pausers))) continue;

        Latest& latest = latest_.try_emplace(key, Latest{pausers_.size()}).first->second;
        if (!is_known) {
            Pauser& added = pausers_.emplace_back();
            std::tie(added.mac, added.priority) = key;
            added.first_frame = frame.number;
        }
        Pauser& pauser = pausers_[latest.index];
        ++pauser.frames;
        if (*quanta != 0) {
            pauser.pause(frame.time, length_of(*quanta));
        } else if (latest.quanta != 0) {
            // A port resumes only what it takes to be paused still.
            const auto fits = std::ranges::find_if(usual_speeds, [&](double speed) {
                return length_at(speed, latest.quanta) >= frame.time - latest.time;
            });
            if (fits != usual_speeds.end()) assumed_speed_ = std::min(assumed_speed_, *fits);
            pauser.pause(latest.time, length_of(latest.quanta));
            pauser.resume(frame.time);
        }
        latest = {latest.index, frame.time, *quanta};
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
