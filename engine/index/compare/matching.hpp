// Finds which packet of one capture is which of another, without trusting their clocks.
#pragma once

#include "engine/index/compare/compared_capture.hpp"

namespace rdmascope {

/// A packet in the two captures. Null where one lacks it.
struct Match {
    std::array<const PacketDigest*, 2> in{};

    /// Its capture holds other packets of its flow with the same PSN and opcode.
    bool has_siblings = false;

    /// Among packets with the same bytes, only the times chose this pair.
    bool is_guess = false;

    bool is_whole() const { return in[0] != nullptr && in[1] != nullptr; }
};

/// Packets that are alike but for their time, as retransmissions can be, pair by the clock offset that the unique ones
/// show. Mirror copies pair only with what is left over, and are otherwise left out.
std::vector<Match> match_packets(const ComparedCapture& first, const ComparedCapture& second);

}  // namespace rdmascope
