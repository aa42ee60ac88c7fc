// What can be said about flows only when the capture has ended.
#pragma once

#include "engine/analysis/flow_reporter.hpp"

namespace rdmascope {

/// Gives the CNPs for QPs without a flow to the connections that they slow, where only one can be meant.
void tie_notices(ConnectionTable& table, Sink& sink);

void judge_ending(Flow& flow, FlowReporter& report, Time capture_end, bool capture_has_copies);

}  // namespace rdmascope
