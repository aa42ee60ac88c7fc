// Asks for the memory that packets will need before they need it, so that their cache misses overlap. It changes no
// result, and nothing else in the engine knows about caches. docs/speed.md says what it gains.
#pragma once

#include "engine/analysis/flow/connection_table.hpp"
#include "engine/analysis/packet/inspection.hpp"

namespace rdmascope {

class Prefetcher {
public:
    explicit Prefetcher(const FlowIndex& flows) : flows_{flows} {}

    /// For a packet that comes alone.
    void for_packet(const Packet& packet) const { fetch_flow(FlowKey::of(packet).hash()); }

    /// After a packet that came alone, for the ACK that will measure its latency.
    void for_response_to(const Packet& packet) const {
        if (!packet.opcode.is_response()) fetch_latencies(FlowKey::of(packet).hash());
    }

    /// For the packets after `now`. Each step finds its addresses in what the step before has fetched.
    void ahead_of(std::size_t now, const InspectedFrames& inspected) const {
        constexpr std::size_t step = 6;  // packets
        const auto entries = inspected.entries();
        if (now + 3 * step >= entries.size()) return;
        fetch(&entries[now + 3 * step], sizeof(InspectedFrames::Entry));
        fetch(&inspected.frames()[now + 3 * step], sizeof(Frame));
        if (const auto& soon = entries[now + 2 * step]; soon.packet) {
            fetch(clip(soon.packet->frame, soon.packet->network_at).data(), 1);
            fetch(clip(soon.packet->frame, soon.packet->payload_at() - 1).data(), 1);
            fetch(flows_.slot_of(soon.flow_hash), 1);
        }
        if (const auto& next = entries[now + step]; next.packet && next.flow_hash != entries[now + step - 1].flow_hash)
            fetch_flow(next.flow_hash);
        if (const auto& next = entries[now + 1]; next.packet && next.flow_hash != entries[now].flow_hash)
            fetch_latencies(next.flow_hash);
    }

private:
    [[gnu::always_inline]] static void fetch(const void* start, std::size_t size) {
        constexpr std::size_t cache_line_size = 64;
#pragma GCC unroll 16
        for (std::size_t at = 0; at < size; at += cache_line_size)
            __builtin_prefetch(static_cast<const char*>(start) + at);
        asm volatile("");  // else g++ finds no effect in a function that only prefetches, and drops the calls to it
    }

    void fetch_flow(std::uint32_t hash) const {
        if (const Flow* flow = flows_.guess(hash)) fetch(flow, sizeof(Flow));
    }

    void fetch_latencies(std::uint32_t hash) const {
        if (const Flow* flow = flows_.guess(hash)) {
            const auto latencies = flow->requester.messages().latency().memory();
            fetch(latencies.data(), std::min<std::size_t>(latencies.size(), 512));
        }
    }

    const FlowIndex& flows_;
};

}  // namespace rdmascope
