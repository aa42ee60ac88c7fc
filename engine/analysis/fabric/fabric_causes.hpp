// The root causes that show only when hosts, flows and pausing ports are compared.
#pragma once

#include "engine/analysis/fabric/fabric.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind pause_storm;
extern const RootCauseKind pause_cycle;
extern const RootCauseKind traffic_class;
extern const RootCauseKind ecn_off;
extern const RootCauseKind no_cnp;
extern const RootCauseKind incast;
extern const RootCauseKind cnp_ignored;
extern const RootCauseKind slow_receiver;
extern const RootCauseKind slow_sender;
extern const RootCauseKind late_sender;
}  // namespace root_causes

/// The caller leaves `fabric.troubled` empty.
std::vector<RootCause> find_fabric_causes(fabric::Fabric fabric);

namespace fabric {

// Each of these is in the file of its name.
void find_pause_storms(const Fabric& fabric, std::vector<RootCause>& out);
void find_lossy_classes(Fabric& fabric, std::vector<RootCause>& out);
void find_missing_cnps(Fabric& fabric, std::vector<RootCause>& out);
void find_overrun_hosts(Fabric& fabric, std::vector<RootCause>& out);
void find_slow_senders(const Fabric& fabric, std::vector<RootCause>& out);

}  // namespace fabric
}  // namespace rdmascope
