// Asks for the memory that packets will need before they need it, so that their cache misses overlap. It changes no
// result, and nothing else in the analysis knows about caches. docs/speed.md says what it gains.
#pragma once

#include "engine/analysis/flow/connection_table.hpp"
#include "engine/analysis/packet/inspection.hpp"
#include "engine/base/prefetch.hpp"

namespace rdmascope {

class Prefetcher {
public:
    explicit Prefetcher(const ConnectionTable& table) : table_{table} {}

    /// For a packet that comes alone. The first packet after those of another connection fetches both directions.
    void for_packet(const Packet& packet) const {
        const FlowKey key = FlowKey::of(packet);
        const Flow* flow = table_.recent(key) == nullptr ? table_.index().guess(key.hash()) : nullptr;
        if (flow == nullptr) return;
        prefetch(flow, sizeof(Flow));
        if (flow->peer != nullptr) prefetch(flow->peer, sizeof(Flow));
    }

    /// For the packets after `now`. Each step finds its addresses in what the step before has fetched.
    void ahead_of(std::size_t now, const InspectedFrames& inspected) const {
        constexpr std::size_t step = 6;  // packets
        const auto entries = inspected.entries();
        if (now + 3 * step >= entries.size()) return;
        prefetch(&entries[now + 3 * step], sizeof(InspectedFrames::Entry));
        prefetch(&inspected.frames()[now + 3 * step], sizeof(Frame));
        if (const auto& soon = entries[now + 2 * step]; soon.packet) {
            prefetch(clip(soon.packet->frame, soon.packet->network_at).data(), 1);
            prefetch(clip(soon.packet->frame, soon.packet->payload_at() - 1).data(), 1);
            prefetch(table_.index().slot_of(soon.flow_hash), 1);
        }
        if (const auto& next = entries[now + step]; next.packet && next.flow_hash != entries[now + step - 1].flow_hash)
            fetch_flow(next.flow_hash);
    }

private:
    void fetch_flow(std::uint32_t hash) const {
        if (const Flow* flow = table_.index().guess(hash)) prefetch(flow, sizeof(Flow));
    }

    const ConnectionTable& table_;
};

}  // namespace rdmascope
