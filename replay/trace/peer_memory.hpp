// The memory that the recorded peer must have registered, and what it must have held.
#pragma once

#include "replay/trace/conversation.hpp"

namespace rdmascope::replay {

/// A turn and its conversation. A list of them is the order of the whole replay.
struct Cue {
    const Conversation* conversation = nullptr;
    const Turn* turn = nullptr;
};

class PeerMemory {
public:
    /// A region covers all that its key was used for. A request that drew an access NAK keeps its recorded key,
    /// which the live peer never issued. A device that `pins` its regions gets one for each cluster of a key's
    /// accesses.
    PeerMemory(std::span<const Cue> cues, bool pins);

    /// These two are for each request of ours, in the order of the cues.
    /// This gives what must be done first: register its region, and put there what the peer will answer with.
    std::vector<Command> prepare(const Cue& cue);
    void translate(const Cue& cue, Transmit& transmit) const;

    /// What our WRITEs and atomics must have left behind, where no race decides that. Each has its last request.
    std::vector<std::pair<Cue, Inspect>> inspections() const;

private:
    using Request = std::pair<ChannelId, RelativePsn>;

    /// What one channel has written to a region.
    struct Writes {
        Cue latest;
        std::map<std::uint64_t, std::uint64_t> ranges;  ///< from the first address to the end
        std::uint64_t first = UINT64_MAX;
        std::uint64_t end = 0;

        void add(const Cue& cue, std::uint64_t address, std::uint64_t length);
    };

    /// Addresses are the recorded ones.
    struct Area {
        std::uint64_t first = 0;
        std::uint64_t end = 0;
        Access access = Access::none;
        std::optional<Region> model;  ///< what the live region holds, once it is registered
        std::optional<ChannelId> invalidated_on;
        std::map<ChannelId, Writes> writes;
    };

    void survey(const Cue& cue);
    std::optional<RegionId> region_for(const Cue& cue);
    RegionId area_around(const MemoryRange& range);
    void follow(const Cue& cue, std::vector<Command>& commands);
    void preload(Place place, Bytes data, std::vector<Command>& commands);

    bool pins_;
    std::vector<Area> areas_;
    std::map<MemoryKey, std::map<std::uint64_t, RegionId>> valid_keys_;  ///< each area by an address in it
    std::map<Request, RegionId> accesses_;
    std::map<Request, RegionId> invalidations_;
    std::map<Request, const Body*> answers_;  ///< that carry data, or deny access
    std::map<ChannelId, Place> open_writes_;  ///< by recorded address
};

}  // namespace rdmascope::replay
