// Remembers the latest packets, to recognise one that a mirror delivers twice.
#pragma once

#include <vector>

#include "engine/analysis/finding.hpp"

namespace rdmascope {

class RecentFrames {
public:
    /// The earlier frame with the same bytes, if it is too recent for a timeout to lie between; else 0.
    FrameNumber find(const Observed& on) const {
        // A receiver may send the very same CNP every few microseconds.
        const Duration window =
            on.packet.opcode.service == Service::cnp ? std::chrono::microseconds{2} : std::chrono::microseconds{500};
        FrameNumber latest = 0;
        for (const Entry& entry : buckets_[bucket_of(on.packet)]) {
            if (entry.fingerprint == on.packet.fingerprint && std::chrono::abs(on.time - entry.time) < window)
                latest = std::max(latest, entry.frame);
        }
        return latest;
    }

    void add(const Observed& on) {
        Bucket& bucket = buckets_[bucket_of(on.packet)];
        *std::ranges::min_element(bucket, {}, &Entry::frame) = {on.packet.fingerprint, on.time, on.frame};
    }

private:
    struct Entry {
        std::uint64_t fingerprint = 0;
        Time time{};
        FrameNumber frame = 0;
    };

    using Bucket = std::array<Entry, 4>;
    static constexpr unsigned bucket_bits = 12;

    static std::size_t bucket_of(const Packet& packet) {
        return packet.fingerprint * 0x9E3779B97F4A7C15 >> (64 - bucket_bits);
    }

    std::vector<Bucket> buckets_ = std::vector<Bucket>(std::size_t{1} << bucket_bits);
};

}  // namespace rdmascope
