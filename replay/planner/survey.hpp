// A pass over the planned packets that writes no steps. It finds what the set-up must know of the whole trace, such as
// the size of each region. Whatever makes a trace impossible to replay shows here, before anything is sent.
#pragma once

#include "replay/planner/peer/peer_keys.hpp"
#include "replay/planner/peer/peer_regions.hpp"
#include "replay/planner/stream/split.hpp"

namespace rdmascope::replay {

/// For a target that takes commands.
struct QpSetUp {
    Moment first_packet;
    QpConfig config;
    std::uint64_t receive_size = 0;  ///< of every receive but one that must be too small
};

/// For an application.
struct AdvertisedValues {
    AdvertisedValues(const Trace& trace, std::vector<QpTrace>& qps, const std::unordered_set<MemoryKey>& used_keys,
                     const PlanOptions& options)
        : side_channels{trace, qps, used_keys, options.side_channel_port}, keys{used_keys, side_channels} {}

    SideChannels side_channels;
    PeerKeys keys;
    std::vector<Step> tcp_steps;
};

struct Survey {
    Plan plan;  ///< without steps
    SidrQps sidr_qps;
    bool fits_one_window = false;

    std::vector<QpSetUp> qps;  ///< by channel
    std::vector<InferredRegion> regions;
    std::unique_ptr<AdvertisedValues> advertised;
};

/// The trace must outlive the result. Throws as plan_replay() does.
Survey survey_trace(const Trace& trace, const PlanOptions& options, Remarks& remarks);

}  // namespace rdmascope::replay
