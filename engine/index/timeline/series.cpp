#include "engine/index/timeline/series.hpp"

#include <numeric>
#include <ranges>
#include <utility>

#include "engine/base/interval_set.hpp"
#include "engine/base/number_format.hpp"
#include "engine/index/timeline/queues.hpp"

namespace rdmascope {
namespace {

/// Counts each PSN's payload once, when it first passes the capture point without being lost afterwards. To count it
/// at its ACK would put a whole message into one moment, at a rate that no link has.
class UsefulBytes {
public:
    std::uint32_t of(const PacketRecord& record) {
        if (!record.is_sequenced()) return record.new_bytes();
        const std::int64_t psn = record.relative_psn;
        if (!record.opcode().has_payload || record.is_lost() || record.has_timed_out() || counted_.contains(psn))
            return 0;
        counted_.add(psn, psn + 1);
        return record.length;
    }

private:
    IntervalSet<std::int64_t> counted_;
};

}  // namespace

void Slice::add(const Slice& later) {
    for (const auto extent : {&Slice::requests, &Slice::retransmissions, &Slice::losses, &Slice::naks,
                              &Slice::acknowledged, &Slice::in_flight, &Slice::latency})
        (this->*extent).add(later.*extent);
    bytes += later.bytes;
    if (frame == 0 || later.alarm > alarm) frame = later.frame;
    alarm = std::max(alarm, later.alarm);
    has_cnp |= later.has_cnp;
    has_congestion_mark |= later.has_congestion_mark;
}

Series::Series(const ConnectionPackets& connection_packets, std::size_t requester)
    : packets_{connection_packets}, requester_{requester}, levels_(connection_packets.size()) {
    Queues queues{connection_packets, requester};
    const auto narrow = [](std::int64_t value) {
        return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX));
    };
    // Without the other direction, nothing would ever seem to be acknowledged.
    const bool hears_answers = connection_packets.summary().is_reliable() &&
                               connection_packets.summary().ends.at(1 - requester).traffic.packets > 0;
    UsefulBytes useful_bytes;
    bool is_in_order = true;
    for (std::size_t index = 0; index < connection_packets.size(); ++index) {
        queues.follow(index);
        const PacketRecord& record = connection_packets[index];
        if (hears_answers && queues.has_begun())
            levels_[index] = {narrow(queues.acknowledged_before()), narrow(queues.in_flight())};
        if (record.requester() == requester) levels_[index].bytes = useful_bytes.of(record);
        is_in_order &= index == 0 || connection_packets[index - 1].time <= connection_packets[index].time;
    }
    if (!is_in_order) {
        by_time_.resize(connection_packets.size());
        std::iota(by_time_.begin(), by_time_.end(), 0);
        std::ranges::stable_sort(by_time_, {}, [&](std::uint32_t index) { return connection_packets[index].time; });
    }
    blocks_.resize(connection_packets.size() / block_size);
    for (std::size_t rank = 0; rank < blocks_.size() * block_size; ++rank)
        blocks_[rank / block_size].add(slice_at(rank));
}

Slice Series::slice_at(std::size_t rank) const {
    const std::size_t index = index_at(rank);
    const PacketRecord& record = packets_[index];
    Slice slice{.frame = packets_.frame(index),
                .alarm = record.alarm,
                .has_cnp = record.is_cnp(),
                .has_congestion_mark = record.has_congestion_mark};
    slice.bytes = levels_[index].bytes;
    if (const Level& level = levels_[index]; level.in_flight >= 0) {
        slice.acknowledged.add(level.acknowledged);
        slice.in_flight.add(level.in_flight);
    }
    if (record.requester() != requester_) return slice;
    if (const auto latency = packets_.timeline().latency_at(slice.frame);
        latency && !record.is_cm() && !record.opcode().is_response())
        slice.latency.add(seconds_in(*latency));
    if (!record.is_sequenced()) return slice;

    const auto psn = static_cast<double>(packets_.psn(index));
    if (record.is_lost()) slice.losses.add(psn);
    if (record.is_nak()) slice.naks.add(psn);
    if (!record.opcode().is_response())
        (record.is_retransmission ? slice.retransmissions : slice.requests)
            .add({psn, static_cast<double>(packets_.end_psn(index))});
    return slice;
}

std::size_t Series::first_rank_from(Time time, std::size_t lowest) const {
    const auto ranks = std::views::iota(lowest, packets_.size());
    const auto first = std::ranges::partition_point(ranks, [&](std::size_t rank) { return time_at(rank) < time; });
    return lowest + static_cast<std::size_t>(first - ranks.begin());
}

std::vector<Slice> Series::slices(Time from, Time until, std::size_t count) const {
    const Timeline& timeline = packets_.timeline();
    const auto first_pause_from = [&](Time time) {
        return std::ranges::lower_bound(timeline.pauses, time, {},
                                        [&](std::uint32_t frame) { return timeline[frame].time; });
    };
    std::vector<Slice> all(count);
    std::size_t rank = first_rank_from(from);
    auto pause = first_pause_from(from);
    for (std::size_t part = 0; part < count; ++part) {
        const double share = static_cast<double>(part + 1) / static_cast<double>(count);
        const Time stop = from + std::chrono::duration_cast<Duration>((until - from) * share);
        for (const std::size_t end = first_rank_from(stop, rank); rank < end;) {
            const bool takes_block = rank % block_size == 0 && rank + block_size <= end;
            all[part].add(takes_block ? blocks_[rank / block_size] : slice_at(rank));
            rank += takes_block ? block_size : 1;
        }
        const auto next_pause = first_pause_from(stop);
        all[part].has_pause = std::exchange(pause, next_pause) != next_pause;
    }
    return all;
}

Slice Series::before(Time time) const {
    const std::size_t rank = first_rank_from(time);
    return rank > 0 ? slice_at(rank - 1) : Slice{};
}

}  // namespace rdmascope
