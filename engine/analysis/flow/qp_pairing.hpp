// Finds, without CM, which two flows make a connection.
#pragma once

#include <set>
#include <unordered_map>

#include "engine/analysis/flow/connection_table.hpp"

namespace rdmascope {

/// A response names its requester's QP and echoes a PSN. The flow that it answers runs the other way and
/// has sent that PSN. Where several have, as under NCCL, UDP source ports decide, then later PSNs, then the
/// VLAN or VNI, and last of all the order of the requests. Each search looks at a bounded number of flows.
class QpPairing {
public:
    explicit QpPairing(ConnectionTable& table) : table_{table} {}

    /// Any flow has its first PSN, and so may be the rival of another.
    void enrol(const Flow& flow);

    /// An unpaired flow has its first PSN, or its first packet.
    void offer(const Flow& flow);
    void withdraw(const Flow& flow);

    /// The flow that the responder's unmatched responses answer. With `guess`, the likeliest of several.
    Flow* find_requester(const Flow& responder, bool guess);

    /// The opposite flow, if both have the source port that Linux derives from their two QPNs.
    Flow* find_by_linux_port(const Flow& flow);

    /// Whether no other flow could just as well be the one that the requester's peer answers.
    bool is_sure_of(const Flow& requester);

    /// An unpaired flow has its first response.
    void wait(const Flow& responder);

    /// Removes the responder that has waited longest on the route of `responder`, which is waiting.
    Flow& take_longest_waiting(const Flow& responder);

private:
    /// FrameRoute, then a PSN or port, then age.
    using Entry = std::tuple<std::uint64_t, std::uint32_t, FlowId>;
    using Index = std::set<Entry>;

    struct Entries {
        std::optional<Entry> by_first_psn;
        std::optional<Entry> by_port;
    };

    static void collect(const Index& index, std::uint64_t route, std::uint32_t value, std::vector<FlowId>& out);
    std::vector<FlowId> candidates(const Flow& flow, std::optional<Psn> psn) const;

    ConnectionTable& table_;
    Index by_first_psn_;
    Index all_by_first_psn_;       ///< paired flows too
    std::vector<Entry> enrolled_;  ///< not in that yet, since few captures ever need it
    Index by_port_;
    Index waiting_;
    std::unordered_map<FlowId, Entries> offered_;
};

}  // namespace rdmascope
