// Asks for the memory that steps will need before they need it, so that their cache misses overlap. Another core has
// written the steps, and the state of a QP has left the cache by its next turn. docs/speed.md says what this gains.

#include "engine/base/prefetch.hpp"
#include "replay/player/player.hpp"

namespace rdmascope::replay {

/// Each stage finds its addresses in what the stage before has fetched.
void Player::prefetch_coming_steps() const {
    constexpr std::size_t stage = 4;  // steps
    const std::span<const Step> coming = steps_.rest_of_batch();
    if (coming.size() <= 3 * stage) return;
    prefetch(&coming[3 * stage], sizeof(Step));

    const auto changes_channel = [&](std::size_t at) {
        return coming[at].channel != coming[at - 1].channel && raw(coming[at].channel) < channels_.size();
    };
    if (const ChannelId channel = coming[2 * stage].channel; changes_channel(2 * stage)) {
        prefetch(&channels_[raw(channel)], sizeof(ChannelState));
        prefetch(&plan_.channels[raw(channel)], sizeof(Channel));
        translation_.prefetch_channel(channel);
        if (target_ != nullptr) target_->prefetch_channel(channel);
    }
    if (changes_channel(stage)) channels_[raw(coming[stage].channel)].expectations.prefetch_next();
    if (const auto* transmit = std::get_if<Transmit>(&coming[stage].action))
        prefetch(&transmit->body.headers(), sizeof(Headers) + transmit->body.size());
}

void Translation::prefetch_channel(ChannelId channel) const {
    prefetch(&channels_[raw(channel)], sizeof(Live));
}

void Expectations::prefetch_next() const {
    prefetch(entries_.data() + first_unmet_, 2 * sizeof(Entry));
    prefetch(sent_requests_.data() + sent_requests_.size(), 4 * sizeof(SentRequest));
}

}  // namespace rdmascope::replay
