// A recorded connection and its replay, packet beside packet.
#pragma once

#include "engine/index/timeline/connection_packets.hpp"

namespace rdmascope {

struct AlignedPair {
    struct Half {
        FrameNumber frame = 0;  ///< 0 if this capture has no such packet
        std::optional<std::int64_t> psn;
    };

    std::size_t sender = 0;
    Half recorded;
    Half live;
};

/// Pairs packets of the same sender, opcode and relative PSN, in the recorded order. `initiator` is the live address of
/// the connection's first end. A live packet that is left over takes the place of a like one, or gets a row of its own.
std::vector<AlignedPair> align(const ConnectionPackets& recorded, const Timeline& live, const Address& initiator);

}  // namespace rdmascope
