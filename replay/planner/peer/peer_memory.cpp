#include "replay/planner/peer/peer_memory.hpp"

#include "engine/wire/conformance.hpp"

namespace rdmascope::replay {
namespace {

// For each channel and region.
constexpr std::size_t max_inspected_ranges = 16;
constexpr std::uint64_t max_inspected_bytes = 1 << 20;

ByteVector as_stored(std::uint64_t value) {
    ByteVector cell(atomic_size);
    store_le(cell, value);
    return cell;
}

}  // namespace

void PeerMemory::begin_stretch(const QpTrace& stretch) {
    Requests& requests = channels_[raw(stretch.id)];
    for (const QpPacket& packet : stretch.packets) {
        requests.has_failed |= packet.is_malformed || packet.is_answer(Answer::fatal_nak);
        if (!packet.is(Role::response, peers)) continue;
        if (!packet.is_ignored)
            requests.acknowledged_before = std::max(requests.acknowledged_before, packet.acknowledges_before());
        if (packet.opcode().operation != Operation::acknowledge && !packet.has_unknown_data)
            requests.responses.try_emplace(packet.psn, packet.body);
    }
}

void PeerMemory::end_stretch(const QpTrace& stretch) {
    forget_our_psns(channels_[raw(stretch.id)].responses, stretch);
}

/// Applies the request to the model of the memory. Data is preloaded only if our own WRITEs and atomics did not put it
/// there, so the other READs test the target's memory.
std::vector<WriteMemory> PeerMemory::execute(const QpPacketRef& ref, std::optional<RegionId> accessed) {
    const auto& [qp, packet] = ref;
    const OpcodeInfo& opcode = packet->opcode();
    const Headers& headers = packet->headers();
    Requests& requests = channels_[raw(qp->id)];
    if (opcode.starts_message()) {
        requests.open = accessed ? std::optional{Place{*accessed, headers.address}} : std::nullopt;
        requests.writes = nullptr;
    }
    if (!requests.open) return {};
    Place& place = *requests.open;
    MemoryModel& model = contents_[raw(place.region)].model;
    if (opcode.is_atomic()) note_write(ref, requests, atomic_size);

    if (opcode.operation == Operation::write || opcode.operation == Operation::atomic_write) {
        model.write(place.offset, packet->body.payload());
        note_write(ref, requests, packet->body.payload().size());
        place.offset += packet->body.payload().size();
        return {};
    }
    std::vector<WriteMemory> commands;
    const auto end = requests.responses.lower_bound(qp->end_of(*packet));
    for (auto response = requests.responses.lower_bound(packet->psn); response != end; ++response) {
        const auto skipped = static_cast<std::uint64_t>(response->first - packet->psn) * bytes_in(qp->channel.mtu);
        if (opcode.is_atomic()) {
            preload(place, as_stored(response->second.headers().original), commands);
        } else if (opcode.operation == Operation::read) {
            preload({place.region, place.offset + skipped},
                    clip(response->second.payload(), 0, headers.length - skipped), commands);
        }
    }
    if (opcode.is_atomic())
        model.write(place.offset, as_stored(atomic_result(headers, load_le(model.read(place.offset, atomic_size)))));
    return commands;
}

void PeerMemory::note_write(const QpPacketRef& ref, Requests& requests, std::uint64_t length) {
    const Place& place = requests.open.value();
    if (requests.writes == nullptr) requests.writes = &contents_[raw(place.region)].writes[ref.qp->id];
    requests.writes->add(ref, place.offset, length);
}

void PeerMemory::preload(Place place, Bytes data, std::vector<WriteMemory>& commands) {
    MemoryModel& model = contents_[raw(place.region)].model;
    if (std::ranges::equal(model.read(place.offset, data.size()), data)) return;
    model.write(place.offset, data);
    commands.push_back({place.region, place.offset - regions_[raw(place.region)].first, to_vector(data)});
}

void PeerMemory::Writes::add(const QpPacketRef& ref, std::uint64_t address, std::uint64_t length) {
    channel = ref.qp->id;
    latest = {ref.packet->frame, ref.packet->time};
    latest_psn = ref.packet->psn;
    first = std::min(first, address);
    end = std::max(end, address + length);
    const bool extends_a_range = ranges.contains(address) || ranges.contains(address - 1);
    if (extends_a_range || ranges.intervals() < max_inspected_ranges) ranges.add(address, address + length);
}

std::vector<Step> PeerMemory::inspections() const {
    std::vector<Step> found;
    // The trace must show that the peer executed the request without an error.
    const auto is_confirmed = [&](const Writes& writes) {
        const Requests& requests = channels_[raw(writes.channel)];
        return !requests.has_failed && writes.latest_psn < requests.acknowledged_before;
    };
    for (std::uint32_t id = 0; id < regions_.size(); ++id) {
        const InferredRegion& region = regions_[id];
        std::vector<const Writes*> writers;
        writers.reserve(contents_[id].writes.size());
        for (const auto& entry : contents_[id].writes) writers.push_back(&entry.second);
        std::ranges::sort(writers, {}, &Writes::first);
        const bool has_race = std::ranges::adjacent_find(writers, [](const Writes* one, const Writes* next) {
                                  return one->end > next->first;
                              }) != writers.end();
        if (has_race || region.invalidated_on) continue;
        for (const Writes* writes : writers) {
            if (!is_confirmed(*writes)) continue;
            for (const auto& [first, end] : writes->ranges) {
                const std::uint64_t length =
                    std::min(std::min(end, region.end) - std::min(first, region.end), max_inspected_bytes);
                Inspect inspect{{RegionId{id}, first - region.first}, contents_[id].model.read(first, length)};
                found.push_back({writes->latest.frame, writes->channel, std::move(inspect), writes->latest.time});
            }
        }
    }
    return found;
}

}  // namespace rdmascope::replay
