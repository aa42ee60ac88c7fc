// What went on around a flow while it retried. It tells the causes of a failure apart.
#pragma once

#include "engine/analysis/packet/frame_route.hpp"

namespace rdmascope {

/// Another QP between the same hosts, which got an ACK for a request that it sent after the failed one.
struct WorkingNeighbour {
    Moment ack;
    std::uint32_t largest_payload = 0;  ///< that it got through in the direction of the failed request
    std::optional<std::uint8_t> dscp;
};

/// Retries of one PSN that got no response at all.
struct Outage {
    Moment from;
    Duration length{};
    std::uint32_t retries = 0;
};

struct RetryHistory {
    /// Of its latest retry, or of its latest response to a retry.
    std::optional<FrameRoute> route;

    // These are about the PSN that it last went back to.
    RelativePsn psn = 0;
    Moment first_retry;
    RelativePsn end = 0;                       ///< of the PSNs that it had sent by its latest retry
    std::uint32_t retries_after_response = 0;  ///< the response may have been partial
    std::optional<WorkingNeighbour> neighbour;
    FrameNumber host_answer = 0;  ///< by which the peer's host has answered other traffic meanwhile

    Outage longest_outage;
    FrameNumber retry_without_ack_request = 0;  ///< the first one for messages that had asked for no ACK
    FrameNumber migrated = 0;                   ///< its first packet on the alternate path
};

}  // namespace rdmascope
