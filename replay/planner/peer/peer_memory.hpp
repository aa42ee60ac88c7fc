// The memory that the recorded peer must have registered, and what it must have held.
#pragma once

#include "engine/base/interval_set.hpp"
#include "replay/planner/peer/memory_budget.hpp"
#include "replay/planner/peer/memory_model.hpp"
#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

class PeerMemory {
public:
    /// Infers one region for each R_Key, which covers all its accesses. A request that got an access NAK keeps its
    /// recorded key, which the target does not know, so it gets that NAK again.
    ///
    /// A real device pins the memory of a region. It gets one region for each cluster of accesses, and the whole region
    /// counts against the budget. For the built-in endpoint only the accessed pages count.
    PeerMemory(std::span<const QpPacketRef> order, std::size_t channels, bool pins_memory, MemoryBudget& budget);

    /// Call these two for each request of ours, in order. prepare() returns the commands that must come before the
    /// request: they register its region, and store the data that the target will respond with.
    std::vector<Command> prepare(const QpPacketRef& ref);
    void translate(const QpPacketRef& ref, Transmit& transmit) const;

    /// What memory must contain after our WRITEs and atomics, unless they race. Each check comes with the last such
    /// request.
    std::vector<std::pair<QpPacketRef, Inspect>> inspections() const;

private:
    /// What one channel has written to a region.
    struct Writes {
        QpPacketRef latest;
        IntervalSet<std::uint64_t> ranges;
        std::uint64_t first = UINT64_MAX;
        std::uint64_t end = 0;

        void add(const QpPacketRef& ref, std::uint64_t address, std::uint64_t length);
    };

    /// Addresses are the recorded ones.
    struct InferredRegion {
        std::uint64_t first = 0;
        std::uint64_t end = 0;
        Access access = Access::none;
        std::optional<MemoryModel> model;  ///< what the live region holds, once it is registered
        std::optional<ChannelId> invalidated_on;
        std::map<ChannelId, Writes> writes;
        IntervalSet<std::uint64_t> pages;  ///< that the budget has paid for
    };

    /// Our requests on one channel.
    struct Requests {
        std::map<RelativePsn, RegionId> accesses;
        std::map<RelativePsn, RegionId> invalidations;
        std::map<RelativePsn, const Body*> responses;  ///< those that carry data or deny access
        std::optional<Place> open;  ///< the recorded address that the next packet of the message goes to
    };

    Requests& requests_of(const QpPacketRef& ref) { return channels_[raw(ref.qp->id)]; }

    void collect_responses(const QpPacketRef& first);
    void assign_region(const QpPacketRef& ref);
    std::optional<RegionId> region_for(const QpPacketRef& ref);
    RegionId region_around(const MemoryRange& range);
    void simulate(const QpPacketRef& ref, std::vector<Command>& commands);
    void preload(Place place, Bytes data, std::vector<Command>& commands);

    bool pins_memory_;
    MemoryBudget& budget_;
    std::deque<InferredRegion> regions_;
    std::map<MemoryKey, std::map<std::uint64_t, RegionId>> valid_keys_;  ///< each region by an address in it
    std::vector<Requests> channels_;
};

}  // namespace rdmascope::replay
