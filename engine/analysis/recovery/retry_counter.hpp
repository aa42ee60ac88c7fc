// Counts how often a requester goes back to one PSN, and holds that against what CM agreed.
#pragma once

#include "engine/analysis/events/reporter.hpp"
#include "engine/analysis/recovery/episode.hpp"

namespace rdmascope {

namespace rules {
extern const Rule retry_count;
extern const Rule retries_exhausted;
}  // namespace rules

struct RetryCounter {
    RelativePsn psn = 0;
    std::uint32_t in_silence = 0;  ///< since the last response of any kind
    std::uint32_t answered = 0;    ///< although the response had passed the capture point
    std::uint32_t counted = 0;     ///< against the retry count
    std::uint32_t not_ready = 0;   ///< after RNR NAKs
    Moment due;                    ///< the NAK that has asked for another retry, if one has
    bool is_due_to_rnr = false;
    Duration shortest_wait = Duration::max();  ///< for the timer
    Duration latest_wait{};

    bool is_after_rnr_nak() const { return not_ready > 0 || is_due_to_rnr; }

    /// NVIDIA's adaptive retransmission starts with a short timeout and doubles it. Other stacks keep theirs.
    bool has_growing_timer() const { return latest_wait / 4 >= shortest_wait; }

    /// `request` is the packet that shows the episode's retry.
    void add(const RecoveryEpisode& episode, RelativePsn from, const Request& request, const CmQpParams& agreed,
             Reporter& report);

    /// Whether no retry was left for that NAK. A count of 7 may mean no limit.
    bool is_exhausted(const CmQpParams& agreed) const;
    Finding exhaustion(const CmQpParams& agreed) const;
};

}  // namespace rdmascope
