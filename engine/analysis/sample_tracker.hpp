// The connections that show only in sFlow samples. A gap between samples is no loss, and a missing ACK is no timeout,
// so samples never reach the trackers that follow PSNs.
#pragma once

#include <unordered_map>

#include "engine/analysis/congestion/remarks.hpp"

namespace rdmascope {

class SampleTracker {
public:
    /// One packet in `rate` is sampled. It is 0 for a packet that the switch reports as dropped.
    void add(const Observed& on, std::uint32_t rate);

    /// Gives each sampled flow a connection, unless the capture holds that flow's own packets too.
    void finish(ConnectionTable& table);

    std::size_t flow_count() const { return flows_.size(); }

    /// What the samples do show. Nothing if there were none.
    std::optional<Remark> remark() const;

private:
    struct SampledFlow {
        FlowKey key;
        Service service = Service::rc;
        bool opened_with_response = false;
        std::uint32_t rate = 0;
        std::optional<Psn> request_psn;  ///< of the latest
        std::optional<Psn> response_psn;
        Traffic traffic;
        SampledFlow* peer = nullptr;
        Flow* entered = nullptr;  ///< into the table
    };

    struct Count {
        std::uint64_t packets = 0;
        FrameNumber first_frame = 0;

        void add(FrameNumber frame) { first_frame = packets++ == 0 ? frame : first_frame; }
    };

    struct KeyHash {
        std::size_t operator()(const FlowKey& key) const { return key.hash(); }
    };

    void count_signals(const Observed& on, std::uint32_t rate);
    void pair_flows(bool by_source_port);

    std::vector<SampledFlow> flows_;
    std::unordered_map<FlowKey, std::size_t, KeyHash> index_;
    std::vector<ConnectionId> connections_;
    Count all_;
    Count dropped_;
    Count sequence_naks_;
    Count rnr_naks_;
    Count fatal_naks_;
    Count cnps_;
};

}  // namespace rdmascope
