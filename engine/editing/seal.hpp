// Puts a packet's checksums right after it has been edited in place.
#pragma once

#include "engine/wire/packet.hpp"

namespace rdmascope {

/// `before` is the packet as it was decoded, from other bytes. A checksum that was wrong stays wrong by as much, unless
/// `repairs`. One that the edit itself has changed is left alone.
void reseal(MutableBytes frame, const Packet& before, bool repairs);

}  // namespace rdmascope
