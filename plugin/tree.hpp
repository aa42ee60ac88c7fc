// The plugin's fields and expert items, and how a frame's report is drawn with them.
#pragma once

#include <wireshark.h>

#include <epan/packet.h>

#include "plugin/capture_state.hpp"

namespace rdmascope::plugin {

void register_fields(int protocol);

/// Wireshark's exceptions are longjmp, so this and all that it calls hold nothing with a destructor.
void draw(const FrameReport& report, int protocol, tvbuff_t* tvb, packet_info* pinfo, proto_tree* root);

void append_to_info_column(const FrameReport& report, packet_info* pinfo);

}  // namespace rdmascope::plugin
