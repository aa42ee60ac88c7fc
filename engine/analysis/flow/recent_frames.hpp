// Remembers the latest packets, to recognise one that a mirror delivers twice.
#pragma once

#include <utility>
#include <vector>

#include "engine/analysis/events/limits.hpp"

namespace rdmascope {

/// A ring of the packets in their order. Those with like fingerprints are chained, the newest first. Few packets of a
/// healthy capture are searched for, so the chains are brought up to date only then.
class RecentFrames {
public:
    struct Entry : Moment {
        std::uint64_t fingerprint = 0;
        Segment segment;
        std::uint32_t older = 0;  ///< the number of the next entry in its chain
        std::uint8_t hop_limit = 0;
        std::uint8_t copys_hop_limit = 0;  ///< of its latest copy, if it was copied
        std::uint8_t copies = 0;           ///< with its own hop limit, its own original's included
        bool was_copied = false;
    };

    /// The latest frame with the packet's bytes that `suits`; else null.
    template <typename Test>
    Entry* find(const Packet& packet, Test suits) {
        // A sender may repeat the same bytes without end, and only the latest few can be the original.
        constexpr int max_steps = 16;
        chain_new_entries();
        std::uint32_t number = chains_[index_of(packet.fingerprint)];
        for (int step = 0; step < max_steps && number != 0 && added_ - number < ring_.size(); ++step) {
            Entry& entry = ring_[(number - 1) % capacity];
            if (entry.fingerprint == packet.fingerprint && suits(entry)) return &entry;
            number = entry.older;
        }
        return nullptr;
    }

    void add(const Observed& on, std::uint8_t hop_limit, std::uint8_t copies = 0) {
        Entry& entry = is_full() ? ring_[added_ % capacity] : ring_.emplace_back();
        entry.frame = on.frame;
        entry.time = on.time;
        entry.fingerprint = on.packet.fingerprint;
        entry.segment = on.packet.segment;
        entry.hop_limit = hop_limit;
        entry.copies = copies;
        entry.was_copied = false;
        ++added_;
    }

    bool is_full() const { return ring_.size() == capacity; }
    Time oldest_time() const { return ring_[is_full() ? added_ % capacity : 0].time; }

private:
    static constexpr std::size_t capacity = limits::recent_frames.max;

    /// With this many chains, most packets find theirs empty or too old, and read no entry.
    static constexpr unsigned chain_bits = 18;

    static std::size_t index_of(std::uint64_t fingerprint) {
        return fingerprint * 0x9E3779B97F4A7C15 >> (64 - chain_bits);
    }

    void chain_new_entries() {
        chains_.resize(std::size_t{1} << chain_bits);
        if (added_ - chained_ > ring_.size()) chained_ = added_ - static_cast<std::uint32_t>(ring_.size());
        while (chained_ != added_) {
            Entry& entry = ring_[chained_++ % capacity];
            entry.older = std::exchange(chains_[index_of(entry.fingerprint)], chained_);
        }
    }

    std::vector<Entry> ring_;
    std::vector<std::uint32_t> chains_;

    // Entries are numbered from 1, and the number may wrap.
    std::uint32_t added_ = 0;
    std::uint32_t chained_ = 0;
};

}  // namespace rdmascope
