// What the stages use to look up and add packets. None of it allocates for each packet.
#pragma once

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

/// Collects packets to add, so that a stage can keep indices and pointers to the others meanwhile.
class Insertions {
public:
    /// `before` is an index, and never less than that of the previous call.
    QpPacket& add(std::size_t before, QpPacket packet) { return added_.emplace_back(before, std::move(packet)).second; }

    void apply(std::vector<QpPacket>& packets) && {
        if (added_.empty()) return;
        std::vector<QpPacket> all;
        all.reserve(packets.size() + added_.size());
        std::size_t next = 0;
        for (auto& [before, packet] : added_) {
            for (; next < before; ++next) all.push_back(std::move(packets[next]));
            all.push_back(std::move(packet));
        }
        for (; next < packets.size(); ++next) all.push_back(std::move(packets[next]));
        packets = std::move(all);
    }

private:
    std::vector<std::pair<std::size_t, QpPacket>> added_;
};

/// The indices of some of a QP's packets, by PSN.
class PsnIndex {
public:
    using Entry = std::pair<RelativePsn, std::size_t>;

    template <typename Predicate>
    PsnIndex(const std::vector<QpPacket>& packets, Predicate is_wanted) {
        for (std::size_t at = 0; at < packets.size(); ++at) {
            if (is_wanted(packets[at])) entries_.emplace_back(packets[at].psn, at);
        }
        if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
    }

    /// Whether the packet at this index is among them, and none with its PSN follows it.
    bool is_last_copy(RelativePsn psn, std::size_t at) const {
        const auto next = above(psn).begin();
        return next != std::span{entries_}.begin() && *std::prev(next) == Entry{psn, at};
    }

    bool contains(RelativePsn psn) const { return std::ranges::binary_search(entries_, psn, {}, &Entry::first); }

    std::span<const Entry> above(RelativePsn psn) const {
        return {std::ranges::upper_bound(entries_, psn, {}, &Entry::first), entries_.end()};
    }

    std::span<const Entry> up_to(RelativePsn psn) const {
        return std::span{entries_}.first(entries_.size() - above(psn).size());
    }

private:
    std::vector<Entry> entries_;
};

/// For a READ response. It keeps its payload, and whether it ends its READ.
inline void set_starts_read(QpPacket& response, bool starts) {
    const OpcodeInfo& opcode = response.opcode();
    const Position as_start = opcode.ends_message() ? Position::only : Position::first;
    const Position as_sequel = opcode.ends_message() ? Position::last : Position::middle;
    Headers headers = response.headers();
    headers.opcode = find_opcode(opcode.service, opcode.operation, starts ? as_start : as_sequel).value();
    // A Middle has no AETH.
    if (!opcode.has<Aeth>()) headers.syndrome = Syndrome::ack_without_credits;
    response.body = Body{build_transport(headers, response.body.payload())};
}

/// An ACK or NAK that the trace does not have, at the frame of the request that causes it.
inline QpPacket make_response(const QpPacket& request, RelativePsn psn, Headers headers) {
    headers.opcode = find_opcode(request.opcode().service, Operation::acknowledge).value();
    headers.pkey = request.headers().pkey;
    QpPacket response;
    response.frame = request.frame;
    response.time = request.time;
    response.is_ours = !request.is_ours;
    response.body = Body{build_transport(headers, {})};
    response.psn = psn;
    response.role = Role::response;
    return response;
}

}  // namespace rdmascope::replay
