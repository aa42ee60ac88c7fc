// Reads from the scoreboard what the capture point saw of a PSN that has to be retransmitted. It draws no conclusion.
#pragma once

#include "engine/analysis/recovery/episode.hpp"
#include "engine/analysis/recovery/retransmissions.hpp"

namespace rdmascope {

/// What the requester had done before a NAK.
struct RecoveryHistory {
    Retry latest_retry;
    FrameNumber latest_nak = 0;
    std::optional<RecoveryStyle> style;
    FrameNumber latest_doubtful_copy =
        0;  ///< a request that was left out as a mirror copy, and may be a retransmission
};

LossEvidence evidence_at_nak(const Response& nak, const Scoreboard& board, const RecoveryHistory& history);

/// Before the scoreboard keeps the request that shows the retry. `previous` is the frame that showed the retry before
/// it.
LossEvidence evidence_at_retry(const Retry& retry, const Scoreboard& board, std::optional<PathMtu> mtu,
                               bool has_other_direction, FrameNumber previous);

}  // namespace rdmascope
