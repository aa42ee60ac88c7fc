// Puts a packet's checksums right after it has been edited in place.
#pragma once

#include "engine/wire/packet.hpp"

namespace rdmascope {

inline constexpr std::size_t fcs_size = 4;

/// Whether the capture has kept the Ethernet FCS. No header says so.
bool ends_with_right_fcs(const Packet& packet);

/// `before` is the packet as it was decoded, from other bytes. A checksum that was wrong stays wrong by as much, unless
/// `repairs`. One that the edit itself has changed is left alone.
void reseal(MutableBytes frame, const Packet& before, bool repairs);

}  // namespace rdmascope
