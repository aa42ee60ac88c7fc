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
    const auto prefetch_body = [](const Body& body) { prefetch(&body.headers(), sizeof(Headers) + body.size()); };
    if (const auto* transmit = std::get_if<Transmit>(&coming[stage].action)) prefetch_body(transmit->body);
    // The packet of an Expect comes as soon as the command before it has run. Of an ACK, only the PSN is needed.
    const auto* expect = std::get_if<Expect>(&coming[2 * stage].action);
    if (expect != nullptr && expect->body.opcode().has_payload) prefetch_body(expect->body);
    if (const auto* send = std::get_if<PostSend>(std::get_if<Command>(&coming[2 * stage].action)))
        prefetch(send->data.data(), std::min(send->data.size(), Region::page_size));
}

}  // namespace rdmascope::replay
