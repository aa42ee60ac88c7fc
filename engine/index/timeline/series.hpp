// One requester's side of a connection over time, summed up for a graph of any width and zoom.
#pragma once

#include <cmath>

#include "engine/index/timeline/connection_packets.hpp"

namespace rdmascope {

struct Extent {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    double last = 0;

    bool is_empty() const { return low > high; }
    void add(double value) { add({value, value, value}); }

    void add(const Extent& later) {
        if (!later.is_empty()) *this = {std::min(low, later.low), std::max(high, later.high), later.last};
    }
};

/// What happened within a stretch of time. PSNs are relative.
struct Slice {
    Extent requests;
    Extent retransmissions;
    Extent losses;
    Extent naks;
    Extent acknowledged;  ///< the PSN before which all is
    Extent in_flight;
    Extent latency;  ///< in seconds
    std::uint64_t bytes = 0;

    // These are of both directions.
    FrameNumber frame = 0;  ///< the first of its worst
    Alarm alarm = Alarm::none;
    bool has_cnp = false;
    bool has_congestion_mark = false;
    bool has_pause = false;  ///< on any port of the capture

    void add(const Slice& later);
};

class Series {
public:
    Series(const ConnectionPackets& connection_packets, std::size_t requester);

    std::size_t requester() const { return requester_; }
    Time start() const { return time_at(0); }
    Time end() const { return time_at(packets_.size() - 1); }

    /// Equal parts of [from, until). Its cost goes with their count, and hardly with the packets'.
    std::vector<Slice> slices(Time from, Time until, std::size_t count) const;

    /// Of the last packet before that time, for the levels that a graph starts with.
    Slice before(Time time) const;

private:
    static constexpr std::size_t block_size = 64;

    struct Level {
        std::int32_t acknowledged = 0;
        std::int32_t in_flight = -1;  ///< negative until the first request
        std::uint32_t bytes = 0;      ///< of payload, unless they pass in vain
    };

    // A rank is a place in the order of time, which a capture need not be in.
    std::size_t index_at(std::size_t rank) const { return by_time_.empty() ? rank : by_time_[rank]; }
    Time time_at(std::size_t rank) const { return packets_[index_at(rank)].time; }
    std::size_t first_rank_from(Time time, std::size_t lowest = 0) const;
    Slice slice_at(std::size_t rank) const;

    const ConnectionPackets& packets_;
    std::size_t requester_;
    std::vector<std::uint32_t> by_time_;  ///< empty if that is the dialogue's order
    std::vector<Level> levels_;
    std::vector<Slice> blocks_;
};

}  // namespace rdmascope
