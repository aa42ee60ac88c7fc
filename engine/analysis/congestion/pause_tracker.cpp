#include "engine/analysis/congestion/pause_tracker.hpp"

namespace rdmascope {
namespace {

using namespace std::chrono_literals;

/// The queues that a pause has filled take this long to drain.
constexpr Duration pause_aftermath = 200us;

/// Whether the flow was in use when the storm began, and then sent nothing for most of the storm.
bool may_have_waited(const Flow& flow, const Pauser& pauser, std::size_t index, const Pauser::Stretch& storm) {
    const Traffic& traffic = flow.traffic;
    if (traffic.first.time > storm.until || flow.closed < storm.until ||
        traffic.last < storm.from.time - std::max<Duration>(storm.length(), 1s))
        return false;
    if (!pauser.applies_to(flow)) {
        // If a flow stops exactly when the storm begins, the guess at its priority may well be wrong.
        return pauser.is_on_path_of(PathClass::of(flow)) && is_priority_guessed(traffic) &&
               std::chrono::abs(traffic.last - storm.from.time) < Pauser::min_storm / 10;
    }
    const std::vector<PauseEffect>& effects = traffic.congestion->pauses;
    const auto effect = std::ranges::find(effects, index, &PauseEffect::pauser);
    if (effect == effects.end()) return traffic.first.time <= storm.from.time;
    if (pauser.wait_of(flow, *effect) > storm.length() / 2) return true;
    return traffic.first.time <= storm.from.time && effect->ignored < storm.length() / 2;
}

}  // namespace

bool PauseTracker::add(const Pause& pause, const Frame& frame) {
    bool has_room = true;
    for (std::uint8_t priority = 0; priority < priorities; ++priority) {
        const auto quanta = pause.quanta.at(priority);
        const std::pair key{pause.sender, pause.is_per_priority ? std::optional{priority} : std::nullopt};
        const bool is_known = indices_.contains(key);
        if (!quanta || (!is_known && *quanta == 0)) continue;
        if (!is_known && pausers_.size() == limits::pausers.max) {
            has_room = false;
            continue;
        }
        if (pausers_.empty()) learn_earlier_flows();
        if (!is_known) {
            indices_[key] = pausers_.size();
            pausers_.emplace_back(PausingPort{key.first, key.second, {}, frame.number}, options_.link_speed);
        }
        Pauser& pauser = pausers_[indices_[key]];
        pauser.add({frame.number, frame.time}, *quanta);
        // More is known of the ports as the capture goes on.
        if (std::has_single_bit(pauser.frames)) place(pauser);
    }
    return has_room;
}

void PauseTracker::learn_earlier_flows() {
    for (const Flow& flow : table_.flows()) ports_.learn(flow);
}

void PauseTracker::place(Pauser& pauser) const {
    if (pauser.mac) pauser.place = ports_.place_of(*pauser.mac);
}

bool PauseTracker::follow(Flow& flow, Time time) {
    Traffic& traffic = flow.traffic;
    if (traffic.packets == 1) ports_.learn(flow);
    bool may_be_delayed = false;
    for (std::size_t index = 0; index < pausers_.size(); ++index) {
        Pauser& pauser = pausers_[index];
        const bool is_recent = pauser.has_paused_since(traffic.previous - pause_aftermath);
        if ((!is_recent && !pauser.awaits_restart()) || !pauser.applies_to(flow)) continue;
        may_be_delayed |= is_recent;
        pauser.note_packet(time);
        if (time <= traffic.previous || !pauser.has_paused_since(traffic.previous)) continue;

        std::vector<PauseEffect>& effects = traffic.congestion.edit().pauses;
        auto effect = std::ranges::find(effects, index, &PauseEffect::pauser);
        if (effect == effects.end()) effect = effects.insert(effect, {index});
        pauser.weigh_silence(*effect, traffic.previous, time);
    }
    return may_be_delayed;
}

void PauseTracker::finish(const Ended& ended, Time now) {
    std::vector<std::pair<std::size_t, Pauser::Stretch>> storms;
    for (std::size_t index = 0; index < pausers_.size(); ++index) {
        place(pausers_[index]);
        if (const auto storm = pausers_[index].storm(now)) storms.emplace_back(index, *storm);
    }
    if (storms.empty()) return;
    for (Flow* flow : ended.flows()) {
        for (const auto& [index, storm] : storms) {
            const Pauser& pauser = pausers_[index];
            // A storm of the flow's own priority is the better explanation.
            if (flow->traffic.congestion->stopped_by && !pauser.applies_to(*flow)) continue;
            if (may_have_waited(*flow, pauser, index, storm)) flow->traffic.congestion.edit().stopped_by = index;
        }
    }
}

std::vector<PauseSummary> PauseTracker::summarise(Time from, Time until) const {
    std::vector<PauseSummary> summaries;
    summaries.reserve(pausers_.size());
    for (const Pauser& pauser : pausers_) {
        const Duration paused = pauser.paused(from, until);
        summaries.push_back({static_cast<const PausingPort&>(pauser), paused, share_of(paused, until - from),
                             pauser.speed().bits_per_second()});
    }
    return summaries;
}

}  // namespace rdmascope
