// Remembers the latest packets, to recognise one that a mirror delivers twice.
#pragma once

#include <vector>

#include "engine/analysis/finding.hpp"

namespace rdmascope {

class RecentFrames {
public:
    struct Entry : Moment {
        std::uint64_t fingerprint = 0;
        std::uint8_t hop_limit = 0;
        std::uint8_t copys_hop_limit = 0;  ///< of its latest copy
        bool was_copied = false;
    };

    /// The latest frame with the packet's bytes that `suits`; else null.
    template <typename Test>
    Entry* find(const Packet& packet, Test suits) {
        Entry* latest = nullptr;
        for (Entry& entry : buckets_[bucket_of(packet)]) {
            const bool is_later = entry.frame > (latest != nullptr ? latest->frame : 0);
            if (entry.fingerprint == packet.fingerprint && is_later && suits(entry)) latest = &entry;
        }
        return latest;
    }

    void add(const Observed& on, std::uint8_t hop_limit) {
        Bucket& bucket = buckets_[bucket_of(on.packet)];
        *std::ranges::min_element(bucket, {}, &Entry::frame) = {{on.frame, on.time}, on.packet.fingerprint, hop_limit};
    }

private:
    using Bucket = std::array<Entry, 4>;
    static constexpr unsigned bucket_bits = 12;

    static std::size_t bucket_of(const Packet& packet) {
        return packet.fingerprint * 0x9E3779B97F4A7C15 >> (64 - bucket_bits);
    }

    std::vector<Bucket> buckets_ = std::vector<Bucket>(std::size_t{1} << bucket_bits);
};

}  // namespace rdmascope
