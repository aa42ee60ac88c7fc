#include "replay/planner/peer/memory_model.hpp"

namespace rdmascope::replay {

void MemoryModel::write(std::uint64_t address, Bytes data) {
    data = clip(data, 0, UINT64_MAX - address);
    if (data.empty()) return;
    if (const auto same = pieces_.find(address); same != pieces_.end() && same->second.size() >= data.size()) {
        copy_bytes(data, same->second);
        return;
    }
    const std::uint64_t end = address + data.size();
    cut_at(address);
    cut_at(end);
    pieces_.emplace_hint(pieces_.erase(pieces_.lower_bound(address), pieces_.lower_bound(end)), address,
                         to_vector(data));
}

void MemoryModel::cut_at(std::uint64_t address) {
    const auto next = pieces_.lower_bound(address);
    if (next == pieces_.begin()) return;
    auto& [start, piece] = *std::prev(next);
    if (address - start >= piece.size()) return;
    pieces_.emplace_hint(next, address, to_vector(clip(piece, address - start)));
    piece = to_vector(clip(piece, 0, address - start));
}

ByteVector MemoryModel::read(std::uint64_t address, std::size_t length) const {
    ByteVector data(length);
    auto next = pieces_.upper_bound(address);
    if (next != pieces_.begin()) --next;
    for (; next != pieces_.end(); ++next) {
        const auto& [start, piece] = *next;
        const std::uint64_t at = std::max(start, address) - address;
        if (at >= length) break;
        const Bytes part = clip(piece, std::max(start, address) - start, length - at);
        copy_bytes(part, MutableBytes{data}.subspan(at));
    }
    return data;
}

}  // namespace rdmascope::replay
