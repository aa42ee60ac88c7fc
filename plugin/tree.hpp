// The plugin's fields and expert items, and how a frame's report is drawn with them.
#pragma once

#include <wireshark.h>

#include <epan/packet.h>

#include "plugin/capture_state.hpp"

namespace rdmascope::plugin {

void register_fields(int protocol);

// Wireshark's exceptions are longjmp, so these and all that they call hold nothing with a destructor.
void draw(const FrameReport& report, std::span<const RootCauseOnFrame> causes, int protocol, tvbuff_t* tvb,
          packet_info* pinfo, proto_tree* root);

/// For a frame without RDMA that shows a root cause, such as an ICMP error.
void draw_evidence(std::span<const RootCauseOnFrame> causes, int protocol, tvbuff_t* tvb, proto_tree* root);

/// The report is null for a frame without RDMA.
void append_to_info_column(const FrameReport* report, std::span<const RootCauseOnFrame> causes, packet_info* pinfo);

}  // namespace rdmascope::plugin
