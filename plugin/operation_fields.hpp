// The fields of a storage operation, on its request, its reply, and its RDMA READs and WRITEs.
#pragma once

#include <wireshark.h>

#include <epan/packet.h>

#include "plugin/capture_state.hpp"

namespace rdmascope::plugin {

void register_operation_fields(int protocol);

/// It holds nothing with a destructor.
void draw_operation(const ShownOperation& shown, proto_tree* tree, tvbuff_t* tvb);

}  // namespace rdmascope::plugin
