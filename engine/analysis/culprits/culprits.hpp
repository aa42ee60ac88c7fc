// The root causes that show only when hosts are compared. One capture and a merge of many get the same comparison.
#pragma once

#include <set>

#include "engine/analysis/culprits/measurements.hpp"
#include "engine/analysis/events/root_cause.hpp"
#include "engine/wire/host_names.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind incast;
extern const RootCauseKind cnp_ignored;
extern const RootCauseKind slow_receiver;
extern const RootCauseKind slow_sender;
extern const RootCauseKind late_sender;
}  // namespace root_causes

namespace fabric {

struct Cluster : Measurements {
    const HostNames& names;
    Time start{};
    std::set<HostId> hindered;  ///< by the losses or pauses of flows that the measurements no longer hold

    std::string show(HostId host) const { return names.show((*this)[host].address); }
};

/// Adds to the causes that are known already.
void find_culprits(Cluster cluster, std::vector<RootCause>& causes);

/// Whether find_culprits() makes this kind.
bool is_found_by_comparing_hosts(const RootCauseKind& kind);

// Its parts. Each is in the file of its name.
void find_overrun_hosts(Cluster& cluster, std::vector<RootCause>& out);
void find_slow_senders(const Cluster& cluster, std::vector<RootCause>& out);

}  // namespace fabric
}  // namespace rdmascope
