// The memory that the recorded peer must have registered, and what it must have held.
#pragma once

#include "engine/base/interval_set.hpp"
#include "replay/planner/memory_budget.hpp"
#include "replay/planner/memory_model.hpp"
#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {

/// A turn and its conversation. A list of them is the order of the whole replay.
struct QpPacketRef {
    const QpTrace* conversation = nullptr;
    const QpPacket* turn = nullptr;
};

class PeerMemory {
public:
    /// A region covers all that its key was used for. A request that drew an access NAK keeps its recorded key,
    /// which the live peer never issued. A device that `pins` its regions gets one for each cluster of a key's
    /// accesses. The budget pays for those whole, and otherwise for the pages that requests name.
    PeerMemory(std::span<const QpPacketRef> cues, std::size_t channels, bool pins, MemoryBudget& budget);

    /// These two are for each request of ours, in the order of the cues.
    /// This gives what must be done first: register its region, and put there what the peer will answer with.
    std::vector<Command> prepare(const QpPacketRef& cue);
    void translate(const QpPacketRef& cue, Transmit& transmit) const;

    /// What our WRITEs and atomics must have left behind, where no race decides that. Each has its last request.
    std::vector<std::pair<QpPacketRef, Inspect>> inspections() const;

private:
    /// What one channel has written to a region.
    struct Writes {
        QpPacketRef latest;
        IntervalSet<std::uint64_t> ranges;
        std::uint64_t first = UINT64_MAX;
        std::uint64_t end = 0;

        void add(const QpPacketRef& cue, std::uint64_t address, std::uint64_t length);
    };

    /// Addresses are the recorded ones.
    struct Area {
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
        std::map<RelativePsn, const Body*> answers;  ///< that carry data, or deny access
        std::optional<Place> open;  ///< the recorded address that the next packet of the message goes to
    };

    Requests& requests_of(const QpPacketRef& cue) { return channels_[raw(cue.conversation->id)]; }

    void collect_answers(const QpPacketRef& first);
    void survey(const QpPacketRef& cue);
    std::optional<RegionId> region_for(const QpPacketRef& cue);
    RegionId area_around(const MemoryRange& range);
    void follow(const QpPacketRef& cue, std::vector<Command>& commands);
    void preload(Place place, Bytes data, std::vector<Command>& commands);

    bool pins_;
    MemoryBudget& budget_;
    std::deque<Area> areas_;
    std::map<MemoryKey, std::map<std::uint64_t, RegionId>> valid_keys_;  ///< each area by an address in it
    std::vector<Requests> channels_;
};

}  // namespace rdmascope::replay
