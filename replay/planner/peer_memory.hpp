// The memory that the recorded peer must have registered, and what it must have held.
#pragma once

#include "replay/plan/psn_table.hpp"
#include "replay/planner/memory_budget.hpp"
#include "replay/planner/memory_model.hpp"
#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {

/// A turn and its conversation. A list of them is the order of the whole replay.
struct QpPacketRef {
    const QpTrace* conversation = nullptr;
    const QpPacket* turn = nullptr;
};

/// Cues hop between conversations, so the processor cannot guess which turn comes next.
[[gnu::always_inline]] inline void fetch_ahead_of(const QpPacketRef& cue, std::span<const QpPacketRef> cues) {
    constexpr std::size_t lead = 8;
    const auto rest = cues.subspan(static_cast<std::size_t>(&cue - cues.data()));
    if (rest.size() <= 3 * lead) return;
    prefetch(*rest[3 * lead].turn);
    prefetch(*rest[2 * lead].turn->packet);
    prefetch(rest[lead].turn->body().headers());
}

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
        std::map<std::uint64_t, std::uint64_t> ranges;  ///< from the first address to the end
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
        TouchedPages pages;
    };

    /// Where the next packet of a message goes, by recorded address.
    struct OpenAccess {
        Place place;
        Writes* writes = nullptr;  ///< null until it has written
    };

    /// Our requests on one channel.
    struct Requests {
        PsnTable<RegionId> accesses;
        PsnTable<RegionId> invalidations;
        std::map<RelativePsn, const Body*> answers;  ///< that carry data, or deny access
        std::optional<OpenAccess> open;
    };

    Requests& requests_of(const QpPacketRef& cue) { return channels_[raw(cue.conversation->id)]; }
    void note_write(const QpPacketRef& cue, OpenAccess& access, std::uint64_t length);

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
