// How an application told us its R_Keys and addresses. Nothing is known of its protocol: a value that a request of ours
// uses is sought in what the peer sent before, and the live peer's value will lie at the same place.
#pragma once

#include "replay/trace/peer_memory.hpp"

namespace rdmascope::replay {

class PeerKeys {
public:
    PeerKeys(std::span<const Cue> cues, Remarks& remarks);

    /// For a packet of the peer's.
    std::vector<Advert> adverts_in(const Cue& cue) const;

    /// For a request of ours. A key that the peer never named stays as recorded.
    void translate(const Cue& cue, Transmit& transmit) const;

private:
    struct Sighting {
        Cue cue;
        std::size_t at = 0;
        ByteOrder order = ByteOrder::big;
    };

    struct Use {
        Place place;
        ChannelId told_on{};
    };

    void look_for_keys(const Cue& cue);
    std::optional<Use> trace_back(MemoryKey key, std::optional<std::uint64_t> address);
    RegionId region_for(const Sighting& sighting, std::optional<std::size_t> address_at);

    std::unordered_map<MemoryKey, std::deque<Sighting>> sightings_;  ///< of every key that we use; the latest first
    std::map<const Turn*, std::vector<Advert>> adverts_;
    std::map<const Turn*, Use> uses_;
    std::uint32_t regions_ = 0;
};

}  // namespace rdmascope::replay
