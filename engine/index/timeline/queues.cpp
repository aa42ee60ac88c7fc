#include "engine/index/timeline/queues.hpp"

#include <map>
#include <utility>

namespace rdmascope {
namespace {

/// CM cannot agree on more. Older ones have had answers that the capture lacks.
constexpr std::size_t max_rd_atomics = 255;

}  // namespace

Queues Queues::after(const ConnectionPackets& connection_packets, std::size_t requester, std::size_t index) {
    Queues queues{connection_packets, requester};
    for (std::size_t at = 0; at <= index; ++at) queues.follow(at);
    return queues;
}

void Queues::follow(std::size_t index) {
    followed_ = index + 1;
    const PacketRecord& record = packets_[index];
    if (!record.is_sequenced() || record.requester() != requester_) return;
    if (!std::exchange(has_begun_, true)) sent_end_ = answered_before_ = expected_ = packets_.psn(index);
    if (record.opcode().is_response()) {
        on_response(index);
    } else {
        on_request(index);
    }
}

void Queues::on_request(std::size_t index) {
    const PacketRecord& record = packets_[index];
    const std::int64_t psn = packets_.psn(index);
    const std::int64_t end = packets_.end_psn(index);
    const bool starts_afresh = !record.opcode().is_reliable() && record.opcode().starts_message();
    if (!record.is_lost() && !has_failed_ && (psn == expected_ || starts_afresh)) expected_ = end;
    sent_end_ = std::max(sent_end_, end);

    // One that is sent again was still outstanding, whatever has passed the tap.
    if (response_to(record.opcode().operation) == Operation::acknowledge ||
        (!record.is_retransmission && end <= answered_before_))
        return;
    const auto later = std::ranges::lower_bound(rd_atomics_, end, {}, &RdAtomic::end);
    if (later != rd_atomics_.end() && later->end == end) {
        *later = {index, psn, end};
    } else {
        rd_atomics_.insert(later, {index, psn, end});
    }
    if (rd_atomics_.size() > max_rd_atomics) rd_atomics_.pop_front();
}

void Queues::on_response(std::size_t index) {
    const PacketRecord& record = packets_[index];
    const std::int64_t psn = packets_.psn(index);
    const std::int64_t arrived_before = record.is_nak() ? psn : psn + 1;
    expected_ = record.is_nak() ? psn : std::max(expected_, arrived_before);
    has_failed_ |= answer_of(record.syndrome()) == Answer::fatal_nak;
    if (record.has_aeth) msn_ = record.msn();
    if (record.has_aeth && !record.is_nak()) credits_ = credits_in(record.syndrome());
    if (record.is_lost()) return;

    answered_before_ = std::max(answered_before_, arrived_before);
    sent_end_ = std::max(sent_end_, answered_before_);
    // A response that is missing, and never asked for again, was lost by the capture alone.
    while (!rd_atomics_.empty() && rd_atomics_.front().end <= arrived_before) rd_atomics_.pop_front();
    const bool has_data = record.opcode().operation != Operation::acknowledge;
    if (has_data && !rd_atomics_.empty() && rd_atomics_.front().next == psn) ++rd_atomics_.front().next;
}

std::int64_t Queues::acknowledged_before() const {
    return rd_atomics_.empty() ? answered_before_ : std::min(answered_before_, rd_atomics_.front().next);
}

std::int64_t Queues::in_flight() const {
    return packets_.summary().is_reliable() ? sent_end_ - acknowledged_before() : 0;
}

std::vector<std::size_t> Queues::unacknowledged(std::size_t most) const {
    std::map<std::int64_t, std::size_t> latest;
    for (std::size_t index = followed_; in_flight() > 0 && index-- > 0;) {
        const PacketRecord& record = packets_[index];
        if (!record.is_sequenced() || record.sender() != requester_ || record.opcode().is_response()) continue;
        const std::int64_t end = packets_.end_psn(index);
        if (end <= acknowledged_before() && !record.is_retransmission) break;
        if (end <= acknowledged_before()) continue;
        latest.try_emplace(end, index);
        if (latest.size() > most) latest.erase(std::prev(latest.end()));
    }
    std::vector<std::size_t> indices;
    indices.reserve(latest.size());
    for (const auto& entry : latest) indices.push_back(entry.second);
    return indices;
}

}  // namespace rdmascope
