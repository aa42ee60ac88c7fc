#include "engine/analysis/recovery/style.hpp"

namespace rdmascope {

/// A NAK shows that a later packet arrived while one was missing. A go-back-N responder drops all of those, so they are
/// retransmitted. If they are acknowledged without that, the responder has kept them.
std::optional<RecoveryStyle> style_of(const RecoveryEpisode& episode) {
    if (episode.trigger != Trigger::sequence_nak || episode.state != RecoveryEpisode::State::retried ||
        episode.cause == Cause::reordered || episode.highest_request <= episode.psn)
        return std::nullopt;
    // If the NAK was lost, the timer has made the retry, and even a selective requester then goes back N.
    if (episode.retry.time - episode.at.time >= shortest_usual_timeout + episode.round_trip) return std::nullopt;
    const bool went_to_the_end = episode.retransmitted.highest >= episode.highest_request;
    if (went_to_the_end != (episode.retransmitted.in_first_retry > 1)) return std::nullopt;
    return went_to_the_end ? RecoveryStyle::go_back_n : RecoveryStyle::selective_repeat;
}

std::span<const Term> all_recovery_styles() {
    static constexpr auto styles = std::to_array<Term>({
        {"go-back-n", "The requester retransmits all packets from the missing one on",
         "The responder drops every packet after a gap. For example, if PSNs 10 to 14 are in flight and PSN 11 is "
         "lost, the requester retransmits 11, 12, 13 and 14."},
        {"selective-repeat", "The requester retransmits only the missing packets",
         "The responder keeps the packets after a gap. For example, if PSNs 10 to 14 are in flight and PSN 11 is lost, "
         "the requester retransmits only 11."},
    });
    static_assert(styles.size() == raw(RecoveryStyle::selective_repeat) + 1);
    return styles;
}

std::string_view to_string(RecoveryStyle style) {
    return all_recovery_styles()[raw(style)].id;
}

}  // namespace rdmascope
