// The table of connections: Statistics > RDMA Connections in Wireshark, and -z rdmascope,connections in tshark.
#pragma once

#include <wireshark.h>

#include <epan/packet_info.h>

#include <memory>

#include "plugin/capture_state.hpp"

namespace rdmascope::plugin {

/// `state` is that of whatever capture is open, or null.
void register_statistics(const std::unique_ptr<CaptureState>& state);

/// Tells the tables that a packet of this owner has passed their filter. The owner lasts until the next frame.
void tap_packet(packet_info* pinfo, const Owner& owner);

}  // namespace rdmascope::plugin
