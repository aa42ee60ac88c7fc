#include "engine/index/timeline/alignment.hpp"

namespace rdmascope {
namespace {

/// An ACK and a NAK of one PSN are alike, so that they show beside each other.
using Key = std::tuple<std::size_t, std::uint32_t, std::optional<std::int64_t>>;

Key key_of(const PacketRecord& record, std::size_t sender, std::optional<std::int64_t> psn) {
    return {sender, record.is_mad ? record.detail : raw(record.code), psn};
}

/// How far behind the latest match a left-over packet may still take an empty place.
constexpr std::size_t nearby_rows = 4;

/// Each left-over packet has the row that it goes before.
std::vector<AlignedPair> with_left_over(std::vector<AlignedPair> rows,
                                        const std::multimap<std::size_t, AlignedPair>& left_over,
                                        const Timeline& recorded) {
    std::vector<AlignedPair> all;
    for (std::size_t row = 0; row <= rows.size(); ++row) {
        for (auto [extra, end] = left_over.equal_range(row); extra != end; ++extra) {
            const auto near = std::span{rows}.subspan(row, std::min(nearby_rows, rows.size() - row));
            const auto place = std::ranges::find_if(near, [&](const AlignedPair& it) {
                return it.live.frame == 0 && it.sender == extra->second.sender &&
                       !recorded[it.recorded.frame].is_lost();
            });
            if (place != near.end()) {
                place->live = extra->second.live;
            } else {
                all.push_back(extra->second);
            }
        }
        if (row < rows.size()) all.push_back(rows[row]);
    }
    return all;
}

}  // namespace

std::vector<AlignedPair> align(const ConnectionPackets& recorded, const Timeline& live, const Address& initiator) {
    std::vector<AlignedPair> rows;
    std::multimap<Key, std::size_t> unmatched;
    for (std::size_t index = 0; index < recorded.size(); ++index) {
        const PacketRecord& record = recorded[index];
        if (record.kind != PacketRecord::Kind::packet) continue;
        const auto psn = record.is_sequenced() ? std::optional{recorded.psn(index)} : std::nullopt;
        // The replay withholds it, and its resend must not take its place.
        if (!record.is_lost() || record.is_blamed) unmatched.emplace(key_of(record, record.sender(), psn), rows.size());
        rows.push_back({record.sender(), {recorded.frame(index), psn}});
    }

    std::multimap<std::size_t, AlignedPair> left_over;
    std::size_t next_row = 0;
    for (FrameNumber frame = 1; live.has(frame); ++frame) {
        const PacketRecord& record = live[frame];
        if (!record.connection()) continue;
        const std::size_t sender = live.connections[record.owner].ends.at(record.sender()).address == initiator ? 0 : 1;
        const auto psn = record.is_placed ? std::optional<std::int64_t>{record.relative_psn} : std::nullopt;
        const Key key = key_of(record, sender, psn);
        if (const auto found = unmatched.lower_bound(key); found != unmatched.end() && found->first == key) {
            rows[found->second].live = {frame, psn};
            next_row = std::max(next_row, found->second + 1);
            unmatched.erase(found);
        } else {
            left_over.emplace(next_row, AlignedPair{sender, {}, {frame, psn}});
        }
    }

    return with_left_over(std::move(rows), left_over, recorded.timeline());
}

}  // namespace rdmascope
