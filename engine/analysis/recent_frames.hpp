// Remembers the latest packets, to recognise one that a mirror delivers twice.
#pragma once

#include <vector>

#include "engine/analysis/finding.hpp"
#include "engine/analysis/prefetch.hpp"

namespace rdmascope {

class RecentFrames {
public:
    struct Entry : Moment {
        std::uint8_t hop_limit = 0;
        std::uint8_t copys_hop_limit = 0;  ///< of its latest copy, if it was copied
        bool was_copied = false;
    };

    /// The latest frame with the packet's bytes that `suits`; else null.
    template <typename Test>
    Entry* find(const Packet& packet, Test suits) {
        Bucket& bucket = buckets_[bucket_of(packet)];
        Entry* latest = nullptr;
        for (std::size_t way = 0; way < ways; ++way) {
            if (bucket.fingerprints[way] != packet.fingerprint) continue;
            Entry& entry = bucket.entries[way];
            if (entry.frame > (latest != nullptr ? latest->frame : 0) && suits(entry)) latest = &entry;
        }
        return latest;
    }

    void add(const Observed& on, std::uint8_t hop_limit) {
        const std::size_t at = bucket_of(on.packet);
        const std::size_t oldest = additions_[at]++ % ways;
        buckets_[at].fingerprints[oldest] = on.packet.fingerprint;
        Entry& entry = buckets_[at].entries[oldest];
        entry.frame = on.frame;
        entry.time = on.time;
        entry.hop_limit = hop_limit;
        entry.was_copied = false;
    }

    void prefetch_for(const Packet& packet) const { prefetch(buckets_[bucket_of(packet)]); }

private:
    static constexpr std::size_t ways = 4;
    static constexpr unsigned bucket_bits = 12;

    struct alignas(cache_line_size) Bucket {
        std::array<std::uint64_t, ways> fingerprints{};
        std::array<Entry, ways> entries;
    };

    static std::size_t bucket_of(const Packet& packet) {
        return packet.fingerprint * 0x9E3779B97F4A7C15 >> (64 - bucket_bits);
    }

    std::vector<Bucket> buckets_ = std::vector<Bucket>(std::size_t{1} << bucket_bits);
    std::array<std::uint8_t, std::size_t{1} << bucket_bits> additions_{};  ///< to each
};

}  // namespace rdmascope
