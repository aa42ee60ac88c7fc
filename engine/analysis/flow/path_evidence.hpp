// What the rest of the capture says about the path from one end of a troubled connection to the other.
#pragma once

#include "engine/analysis/packet/other_frames.hpp"

namespace rdmascope {

struct PathEvidence {
    std::optional<FrameRoute> first_route;  ///< of this end's packets, CM's included
    std::optional<FrameRoute> route;        ///< of the latest that had trouble

    /// Of RDMA packets the other way, on this connection or else on another that has trouble.
    std::optional<FrameRoute> opposite_route;

    std::optional<IcmpReport> icmp;
    bool is_icmp_about_this_qp = false;
    bool has_worked_since_icmp = false;

    std::vector<MacClaim> claims;  ///< for the receiver's address
    HostTraffic other_traffic;     ///< from this end's host to the receiver
    HostTraffic receivers_traffic;

    /// The packets are rejected again and again, or for a size that no retry changes, and none has got through since.
    bool is_blocked_by_icmp() const {
        constexpr std::uint64_t repeatedly = 3;
        return icmp && is_icmp_about_this_qp && !has_worked_since_icmp &&
               (icmp->count >= repeatedly || icmp->error.kind == IcmpError::Kind::too_big);
    }
};

}  // namespace rdmascope
