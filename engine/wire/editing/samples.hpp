// RDMA packets that a switch has sampled, and sent on with sFlow.
#pragma once

#include "engine/wire/sflow.hpp"

namespace rdmascope {

/// Empty for a frame that is not sFlow.
std::vector<SflowSample> rdma_samples_in(const Frame& frame);

/// Makes a datagram that tells nothing of the switch, its ports or the collector.
class SflowBuilder {
public:
    /// The rate is that of an SflowSample. A frame that would make the datagram too long is left out.
    void add(const Frame& ethernet, std::uint32_t rate);

    bool is_empty() const { return count_ == 0; }

    /// An Ethernet frame, with zeros for all of its own addresses.
    ByteVector frame() const;

private:
    ByteVector samples_;
    std::size_t count_ = 0;
};

}  // namespace rdmascope
