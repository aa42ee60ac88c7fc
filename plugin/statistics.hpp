// Shows the tables of tables.hpp: as dialogs under Statistics in Wireshark, and for the option -z of tshark.
#pragma once

#include <memory>

#include "plugin/capture_state.hpp"

namespace rdmascope::plugin {

/// `state` is that of whatever capture is open, or null.
void register_statistics(const std::unique_ptr<CaptureState>& state);

}  // namespace rdmascope::plugin
