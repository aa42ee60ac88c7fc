// Remembers the latest packets, to recognise one that a mirror delivers twice.
#pragma once

#include <vector>

#include "engine/analysis/events/limits.hpp"

namespace rdmascope {

/// A ring of the packets in their order. Those with like fingerprints are chained, the newest first.
class RecentFrames {
public:
    struct Entry : Moment {
        std::uint64_t fingerprint = 0;
        Segment segment;
        std::uint32_t older = 0;  ///< the number of the next entry in its chain
        std::uint8_t hop_limit = 0;
        std::uint8_t copys_hop_limit = 0;  ///< of its latest copy, if it was copied
        bool was_copied = false;
    };

    /// The latest frame with the packet's bytes that `suits`; else null.
    template <typename Test>
    Entry* find(const Packet& packet, Test suits) {
        // A sender may repeat the same bytes without end, and only the latest few can be the original.
        constexpr int max_steps = 16;
        std::uint32_t number = *chain_of(packet);
        for (int step = 0; step < max_steps && number != 0 && added_ - number < ring_.size(); ++step) {
            Entry& entry = ring_[(number - 1) % capacity];
            if (entry.fingerprint == packet.fingerprint && suits(entry)) return &entry;
            number = entry.older;
        }
        return nullptr;
    }

    void add(const Observed& on, std::uint8_t hop_limit) {
        std::uint32_t& chain = chains_[index_of(on.packet)];
        const Entry entry{{on.frame, on.time}, on.packet.fingerprint, on.packet.segment, chain, hop_limit};
        (is_full() ? ring_[added_ % capacity] : ring_.emplace_back()) = entry;
        chain = ++added_;
    }

    bool is_full() const { return ring_.size() == capacity; }
    Time oldest_time() const { return ring_[is_full() ? added_ % capacity : 0].time; }

    /// What find() and add() read first.
    const std::uint32_t* chain_of(const Packet& packet) const { return &chains_[index_of(packet)]; }

private:
    static constexpr std::size_t capacity = limits::recent_frames.max;

    /// With this many chains, most packets find theirs empty or too old, and read no entry.
    static constexpr unsigned chain_bits = 18;

    static std::size_t index_of(const Packet& packet) {
        return packet.fingerprint * 0x9E3779B97F4A7C15 >> (64 - chain_bits);
    }

    std::vector<Entry> ring_;
    std::vector<std::uint32_t> chains_ = std::vector<std::uint32_t>(std::size_t{1} << chain_bits);
    std::uint32_t added_ = 0;  ///< entries are numbered from 1, and the number may wrap
};

}  // namespace rdmascope
