// What a live peer makes us send again, although the trace does not: its timers and its receives are its own.
#pragma once

#include <deque>

#include "replay/player/translation.hpp"

namespace rdmascope::replay {

class Repeater {
public:
    void on_sent(const Step& step);

    /// The peer has sent this before, so our answer goes again, if we have given one.
    void on_repeat(const Arrival& arrival, PathMtu mtu);

    /// Our requests from that PSN on go again once the wait is over.
    void on_rnr_nak(const Arrival& nak, Time now);

    /// Whether the channel's RNR NAK was for this PSN.
    bool was_not_ready_for(ChannelId channel, RelativePsn psn) const;
    bool is_holding(ChannelId channel) const { return holds_.contains(channel); }

    /// Null if nothing is due.
    const Step* poll(Time now);
    std::optional<Time> next_deadline() const;

private:
    struct Sent {
        std::map<RelativePsn, const Step*> requests;
        std::map<RelativePsn, const Step*> answers;
        const Step* cm_answer = nullptr;
        std::optional<RelativePsn> not_ready_for;
    };

    std::map<ChannelId, Sent> sent_;
    std::map<ChannelId, Time> holds_;
    std::deque<const Step*> due_;
};

}  // namespace rdmascope::replay
