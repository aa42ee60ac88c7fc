// What happened to the packets between two points of capture, in each direction.
#pragma once

#include "engine/base/histogram.hpp"
#include "engine/index/compare/compared_capture.hpp"

namespace rdmascope {

enum class Change : std::uint8_t { damaged, headers, payload, length, addresses, source_port, dscp, ecn, priority };

struct ChangedPacket {
    const PacketDigest* before = nullptr;
    const PacketDigest* after = nullptr;
    Change what{};
};

/// Seen upstream only, but never needed again.
struct MissedPacket {
    const PacketDigest* digest = nullptr;
    bool has_arrived = false;  ///< for certain
};

struct DelayedPacket {
    const PacketDigest* digest = nullptr;
    Duration delay{};
};

/// The packets from one host to another. Its sightings are upstream ones unless it says otherwise, in capture order.
struct Direction {
    HostRoute hosts;
    std::size_t upstream = 0;  ///< the capture that they pass first
    bool is_upstream_assumed = false;
    std::uint64_t matched = 0;
    std::vector<const PacketDigest*> lost;
    std::vector<MissedPacket> missed;
    std::vector<const PacketDigest*> extra;  ///< downstream ones, which the upstream capture lacks
    std::vector<const PacketDigest*> marked;
    std::vector<ChangedPacket> changed;
    std::vector<DelayedPacket> delayed;  ///< well beyond the fastest
    std::uint64_t out_of_reach = 0;      ///< in one capture, while the other was not running
    Histogram delay;                     ///< beyond that of the fastest packet

    /// To the other point and back, at the least. It needs both directions.
    std::optional<Duration> round_trip;
};

/// Traffic between hosts that only one capture holds.
struct UnsharedRoute {
    HostRoute hosts;
    std::size_t capture = 0;
    std::uint64_t packets = 0;
    bool is_unanswered = false;  ///< it retries, and no packet is ever answered
};

/// It borrows from the sightings.
struct Comparison {
    std::vector<Direction> directions;  ///< the worst first
    std::vector<UnsharedRoute> unshared;
    Duration clock_offset{};            ///< of the second capture, at the first's start
    std::optional<double> clock_drift;  ///< unless the captures are too short to tell
};

/// Without a packet in common there are no directions.
Comparison compare(const ComparedCapture& first, const ComparedCapture& second);

std::span<const Term> all_changes();
std::string_view to_string(Change change);

}  // namespace rdmascope
