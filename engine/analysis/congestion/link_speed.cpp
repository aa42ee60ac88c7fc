#include "engine/analysis/congestion/link_speed.hpp"

#include "engine/wire/pause.hpp"

namespace rdmascope {
namespace {

using namespace std::chrono_literals;

/// How much earlier or later than the end of a pause a sender's restart may be captured.
constexpr Duration timestamp_error = 1us;
constexpr Duration restart_lag = 8us;

Duration length_at(double speed, std::uint16_t quanta) {
    return std::chrono::round<Duration>(std::chrono::duration<double>{quanta * double{bits_per_quantum} / speed});
}

}  // namespace

void LinkSpeed::note_resume(std::uint16_t quanta, Duration after) {
    const auto fits = std::ranges::find_if(
        usual_speeds, [&](double speed) { return length_at(speed, quanta) + timestamp_error >= after; });
    if (fits == usual_speeds.end()) return;
    fastest_possible_ = std::max(fastest_possible_, static_cast<std::size_t>(fits - usual_speeds.begin()));
    choose();
}

void LinkSpeed::note_restart(std::uint16_t quanta, Duration after) {
    // After a longer time the sender was idle, and a short pause ends at nearly the same time at every speed.
    if (after > length_at(usual_speeds.back(), quanta) + restart_lag ||
        length_at(usual_speeds.at(default_speed), quanta) < 4 * restart_lag)
        return;
    ++restarts_;
    for (std::size_t index = usual_speeds.size(); index-- > 0;) {
        const Duration length = length_at(usual_speeds.at(index), quanta);
        if (after < length - timestamp_error) continue;
        if (after <= length + std::max(restart_lag, length / 20)) ++matching_restarts_.at(index);
        break;
    }
    choose();
}

/// A speed needs the majority of the restarts. A slow one needs two, since a wrong choice would invent pause time.
void LinkSpeed::choose() {
    const auto best =
        static_cast<std::size_t>(std::ranges::max_element(matching_restarts_) - matching_restarts_.begin());
    const std::uint64_t matching = matching_restarts_.at(best);
    is_inferred_ = best >= fastest_possible_ && 2 * matching > restarts_ && (best <= default_speed || matching > 1);
    chosen_ = is_inferred_ ? best : std::max(fastest_possible_, default_speed);
}

Duration LinkSpeed::length_of(std::uint16_t quanta) const {
    return length_at(bits_per_second(), quanta);
}

Duration LinkSpeed::max_length_of(std::uint16_t quanta) const {
    return is_assumed() ? length_at(usual_speeds.back(), quanta) : length_of(quanta);
}

Duration LinkSpeed::time_to_stop(std::uint16_t quanta) {
    return length_at(usual_speeds.front(), quanta) * 3 / 4;
}

}  // namespace rdmascope
