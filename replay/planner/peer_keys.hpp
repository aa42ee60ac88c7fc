// How an application told us its R_Keys and addresses. Nothing is known of its protocol: a value that a request of ours
// uses is sought in what the peer sent before, and the live peer's value will lie at the same place.
#pragma once

#include "replay/planner/peer_memory.hpp"

namespace rdmascope::replay {

class PeerKeys {
public:
    PeerKeys(std::span<const QpPacketRef> cues, Remarks& remarks);

    /// For a packet of the peer's.
    std::vector<Advert> adverts_in(const QpPacketRef& cue) const;

    /// For a request of ours. A key that the peer never named stays as recorded.
    void translate(const QpPacketRef& cue, Transmit& transmit) const;

private:
    struct PacketDigest {
        QpPacketRef cue;
        std::size_t at = 0;
        ByteOrder order = ByteOrder::big;
    };

    struct Use {
        Place place;
        ChannelId told_on{};
    };

    void look_for_keys(const QpPacketRef& cue);
    std::optional<Use> trace_back(MemoryKey key, std::optional<std::uint64_t> address);
    RegionId region_for(const PacketDigest& digest, std::optional<std::size_t> address_at);

    std::unordered_map<MemoryKey, std::deque<PacketDigest>> digests_;  ///< of every key that we use; the latest first
    std::map<const QpPacket*, std::vector<Advert>> adverts_;
    std::map<const QpPacket*, Use> uses_;
    std::uint32_t regions_ = 0;
};

}  // namespace rdmascope::replay
