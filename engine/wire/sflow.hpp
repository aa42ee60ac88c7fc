// sFlow, in which a switch sends the first bytes of one packet in every few thousand, several to a datagram.
#pragma once

#include <vector>

#include "engine/wire/packet.hpp"

namespace rdmascope {

inline constexpr std::uint16_t sflow_port = 6343;

/// One sampled packet, as a frame of its own.
struct SflowSample {
    /// Its bytes begin with those of the datagram's frame, so that an offset means the same in both.
    Frame frame;
    std::size_t start = 0;
    std::uint32_t rate = 0;  ///< one packet in so many is sampled; 0 for a packet that the switch reports as dropped
};

struct SflowDatagram {
    std::vector<SflowSample> samples;
    std::vector<FrameKind> unread;  ///< one for each sample that has no packet for us, or for a rest that is cut off
};

/// Nothing unless the frame's innermost layer is sFlow.
std::optional<SflowDatagram> read_sflow(const Frame& frame, const Innermost& innermost);

/// The RDMA packets among a frame's samples. Empty if it is no sFlow.
std::vector<Packet> sampled_packets(const Frame& frame);

}  // namespace rdmascope
