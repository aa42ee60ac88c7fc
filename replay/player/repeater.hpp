// Retransmissions that are not in the trace. A live peer has its own timers, and may post its receives late.
#pragma once

#include <deque>

#include "replay/player/matching/translation.hpp"

namespace rdmascope::replay {

class Repeater {
public:
    explicit Repeater(Duration min_rnr_wait) : min_rnr_wait_{min_rnr_wait} {}

    void on_sent(std::size_t index, const Step& step);

    /// The peer has acknowledged the requests of these steps. Of our responses, it can ask again only for the latest.
    void forget_before(std::size_t index, ChannelId channel);

    /// The peer has retransmitted this packet, so our response is repeated, if we have sent one.
    void on_duplicate(const Arrival& arrival, PathMtu mtu);

    /// Our requests from that PSN on are retransmitted when the RNR timer has run out.
    void on_rnr_nak(const Arrival& nak, Time now);

    /// Whether the channel's RNR NAK was for this PSN.
    bool got_rnr_nak_for(ChannelId channel, RelativePsn psn) const;
    bool is_in_rnr_wait(ChannelId channel) const { return rnr_waits_.contains(channel); }

    std::optional<Step> poll(Time now);
    std::optional<Time> next_deadline() const;

private:
    struct SentStep {
        std::size_t index = 0;
        Step step;
    };

    struct Sent {
        std::map<RelativePsn, SentStep> requests;
        std::map<RelativePsn, SentStep> responses;
        std::optional<Step> cm_response;
        std::optional<RelativePsn> rnr_psn;
    };

    Duration min_rnr_wait_;
    std::map<ChannelId, Sent> sent_;
    std::map<ChannelId, Time> rnr_waits_;
    std::deque<Step> due_;
};

}  // namespace rdmascope::replay
