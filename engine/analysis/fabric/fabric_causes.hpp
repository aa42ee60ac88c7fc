// The root causes that show when the flows and the pausing ports of one capture are compared.
#pragma once

#include "engine/analysis/fabric/fabric.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind pause_storm;
extern const RootCauseKind pause_cycle;
extern const RootCauseKind traffic_class;
extern const RootCauseKind ecn_off;
extern const RootCauseKind no_cnp;
}  // namespace root_causes

namespace fabric {

/// Of the connections in memory.
Troubles find_troubles(const Fabric& fabric);

/// Marks the losses that these causes explain.
std::vector<RootCause> find_fabric_causes(Fabric& fabric);

/// The losses that a traffic class or ECN may explain, although the limits on released connections have left too little
/// to tell.
class LossDoubts {
public:
    explicit LossDoubts(const Fabric& fabric);

    /// A cause that is in doubt becomes only possible, and says why.
    RootCause weigh(RootCause cause) const;

private:
    bool lacks_flows_ = false;  ///< the flows differ in their class or ECN, and some were left out
    std::set<Culprit> settled_too_early_;
};

// The parts of find_fabric_causes(). Each is in the file of its name.
void find_pause_storms(const Fabric& fabric, std::vector<RootCause>& out);
void find_lossy_classes(Fabric& fabric, std::vector<RootCause>& out);
void find_missing_cnps(Fabric& fabric, std::vector<RootCause>& out);

/// One direction against the other: the requests all arrive, and the responses, in another class, do not.
std::optional<RootCause> blame_class_of_responses(const Flow& flow, const Fabric& fabric);

}  // namespace fabric
}  // namespace rdmascope
