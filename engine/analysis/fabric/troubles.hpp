// What the root causes of the fabric need of single connections. It has no pointers, so it outlives them.
#pragma once

#include <set>

#include "engine/analysis/congestion/pauser.hpp"
#include "engine/analysis/culprits/measurements.hpp"
#include "engine/analysis/events/root_cause.hpp"

namespace rdmascope::fabric {

/// The fabric treats flows with payload alike if they agree in all of this.
struct FlowKind {
    HostId sender{};
    HostId receiver{};
    PathClass path;
    std::optional<bool> is_ecn_capable;  ///< only RoCEv2 has ECN
    bool is_comparable = false;          ///< the capture would show its losses, and those of the flows like it

    static FlowKind of(const Flow& flow);
    auto operator<=>(const FlowKind&) const = default;
};

/// A troubled flow with what only its own capture knows of it.
struct CapturedFlow : TroubledFlow {
    FlowKind kind;
    FrameNumber first_loss = 0;
    bool could_show_cnps = false;  ///< the capture holds packets that its receiver has sent in return
};

/// A pauser is named by its index.
struct Troubles {
    std::vector<CapturedFlow> flows;
    std::multimap<ConnectionId, RootCause> lossy_responses;
    std::map<std::size_t, std::vector<ConnectionId>> stopped;  ///< it has an entry for every pauser

    std::set<std::size_t> ignored_pausers;   ///< a connection has gone on during their pauses
    std::set<std::size_t> ignored_on_links;  ///< the same, on the pauser's own link

    void add(const Troubles& more);

    /// Those that have a trouble, some of them more than once.
    std::vector<ConnectionId> connections() const;

    void remove(const std::set<ConnectionId>& connections);
};

}  // namespace rdmascope::fabric
