#include "replay/planner/peer/peer_memory.hpp"

#include "engine/wire/conformance.hpp"

namespace rdmascope::replay {
namespace {

/// As much as a process can address.
constexpr std::uint64_t max_region_size = std::uint64_t{1} << 47;

// A pinned region grows to include an access if it stays this small, or if the access is this near.
constexpr std::uint64_t small_region = 4 << 20;
constexpr std::uint64_t small_gap = 64 << 10;

// For each channel and region.
constexpr std::size_t max_inspected_ranges = 16;
constexpr std::uint64_t max_inspected_bytes = 1 << 20;

/// The trace shows that the peer executed all requests before this PSN without an error.
RelativePsn first_unconfirmed_psn(const QpTrace& qp) {
    constexpr RelativePsn none = std::numeric_limits<RelativePsn>::min();
    RelativePsn end = none;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is_malformed || packet.is_answer(Answer::fatal_nak)) return none;
        if (packet.is(Role::response, peers) && !packet.is_ignored) end = std::max(end, packet.acknowledges_before());
    }
    return end;
}

bool has_rkey(const OpcodeInfo& opcode) {
    return opcode.has<Reth>() || opcode.has<AtomicEth>();
}

bool denies_access(const Body& response) {
    return without_reserved_bit(response.headers().syndrome) == Syndrome::remote_access_error;
}

std::optional<RegionId> region_at(const std::map<RelativePsn, RegionId>& regions, RelativePsn psn) {
    const auto found = regions.find(psn);
    return found != regions.end() ? std::optional{found->second} : std::nullopt;
}

/// Adds the pages that these addresses lie in. Returns the size of the new ones in bytes.
std::uint64_t add_pages(IntervalSet<std::uint64_t>& pages, std::uint64_t first_address, std::uint64_t end_address) {
    if (first_address == end_address) return 0;
    const std::uint64_t first = first_address / Region::page_size;
    const std::uint64_t end = (end_address - 1) / Region::page_size + 1;
    const std::uint64_t known = pages.count(first, end);
    pages.add(first, end);
    return (end - first - known) * Region::page_size;
}

ByteVector as_stored(std::uint64_t value) {
    ByteVector cell(atomic_size);
    store_le(cell, value);
    return cell;
}

}  // namespace

PeerMemory::PeerMemory(std::span<const QpPacketRef> order, std::size_t channels, bool pins_memory, MemoryBudget& budget)
    : pins_memory_{pins_memory}, budget_{budget}, channels_(channels) {
    for (const QpPacketRef& ref : order) {
        if (ref.packet == &ref.qp->packets.front()) collect_responses(ref);
        if (ref.packet->is(Role::request, ours)) assign_region(ref);
    }
}

void PeerMemory::collect_responses(const QpPacketRef& first) {
    for (const QpPacket& packet : first.qp->packets) {
        const bool is_denial = packet.is_answer(Answer::fatal_nak) && denies_access(packet.body);
        if (packet.is(Role::response, peers) && (packet.opcode().operation != Operation::acknowledge || is_denial))
            requests_of(first).responses.try_emplace(packet.psn, &packet.body);
    }
}

void PeerMemory::assign_region(const QpPacketRef& ref) {
    Requests& requests = requests_of(ref);
    const RelativePsn psn = ref.packet->psn;
    if (has_rkey(ref.packet->opcode()) && !requests.accesses.contains(psn)) {
        if (const auto id = region_for(ref)) requests.accesses[psn] = *id;
    }
    if (!ref.packet->opcode().has<Ieth>() || requests.invalidations.contains(psn)) return;
    const MemoryKey key = ref.packet->headers().invalidate;
    const auto valid = valid_keys_.extract(key);
    const RegionId id = valid ? valid.mapped().begin()->second : RegionId{static_cast<std::uint32_t>(regions_.size())};
    if (!valid) regions_.push_back({.end = 1, .access = Access::remote_write});
    requests.invalidations[psn] = id;
    regions_[raw(id)].invalidated_on = ref.qp->id;
}

RegionId PeerMemory::region_around(const MemoryRange& range) {
    auto& known = valid_keys_[range.key];
    const std::uint64_t end = range.address + range.length;
    const auto can_include = [&](RegionId id) {
        const InferredRegion& region = regions_[raw(id)];
        const std::uint64_t span = std::max(region.end, end) - std::min(region.first, range.address);
        return !pins_memory_ || (known.size() == 1 && span <= small_region) ||
               span <= region.end - region.first + range.length + small_gap;
    };
    const auto above = known.upper_bound(range.address);
    if (above != known.begin() && can_include(std::prev(above)->second)) return std::prev(above)->second;
    if (above != known.end() && can_include(above->second)) return above->second;
    regions_.push_back({range.address, end});
    return known[range.address] = RegionId{static_cast<std::uint32_t>(regions_.size() - 1)};
}

std::optional<RegionId> PeerMemory::region_for(const QpPacketRef& ref) {
    const Headers& headers = ref.packet->headers();
    const OpcodeInfo& opcode = ref.packet->opcode();
    const MemoryRange range{headers.address, headers.key, opcode.is_atomic() ? atomic_size : headers.length};
    const std::uint64_t end = range.address + range.length;
    const auto& responses = requests_of(ref).responses;
    const auto response = responses.find(ref.packet->psn);
    const bool was_denied = response != responses.end() && denies_access(*response->second);
    // No key is checked for an empty READ or WRITE.
    const bool is_empty = range.length == 0 && opcode.operation != Operation::flush;
    if (was_denied || is_empty || end < range.address) return std::nullopt;

    const RegionId id = region_around(range);
    InferredRegion& region = regions_[raw(id)];
    region.first = std::min(region.first, range.address);
    region.end = std::max(region.end, end);
    region.access = region.access | access_for(opcode.operation);
    if (region.end - region.first > max_region_size)
        refuse(ref.packet->frame, "the addresses that its R_Key is used for are too far apart for one memory region");
    budget_.take(
        pins_memory_ ? add_pages(region.pages, region.first, region.end) : add_pages(region.pages, range.address, end),
        ref.packet->frame);
    return id;
}

std::vector<Command> PeerMemory::prepare(const QpPacketRef& ref) {
    std::vector<Command> commands;
    for (const auto* uses : {&requests_of(ref).accesses, &requests_of(ref).invalidations}) {
        const auto id = region_at(*uses, ref.packet->psn);
        if (!id || regions_[raw(*id)].model) continue;
        InferredRegion& region = regions_[raw(*id)];
        const std::uint64_t length = std::max<std::uint64_t>(region.end - region.first, 1);
        region.model.emplace();
        commands.emplace_back(RegisterRegion{*id, length, region.access | Access::local_write,
                                             static_cast<std::uint32_t>(region.first % Region::page_size),
                                             region.invalidated_on});
    }
    if (ref.packet->is_executed) simulate(ref, commands);
    return commands;
}

/// Applies the request to the model of the memory. Data is preloaded only if our own WRITEs and atomics did not put it
/// there, so the other READs test the target's memory.
void PeerMemory::simulate(const QpPacketRef& ref, std::vector<Command>& commands) {
    const auto& [qp, packet] = ref;
    const OpcodeInfo& opcode = packet->opcode();
    const Headers& headers = packet->headers();
    Requests& requests = requests_of(ref);
    if (opcode.starts_message()) requests.open.reset();
    if (const auto id = region_at(requests.accesses, packet->psn)) requests.open = {*id, headers.address};
    if (!requests.open) return;
    Place& place = *requests.open;
    InferredRegion& region = regions_[raw(place.region)];
    MemoryModel& model = region.model.value();
    if (opcode.is_atomic()) region.writes[qp->id].add(ref, place.offset, atomic_size);

    if (opcode.operation == Operation::write || opcode.operation == Operation::atomic_write) {
        model.write(place.offset, packet->body.payload());
        region.writes[qp->id].add(ref, place.offset, packet->body.payload().size());
        place.offset += packet->body.payload().size();
        return;
    }
    const auto end = requests.responses.lower_bound(qp->end_of(*packet));
    for (auto response = requests.responses.lower_bound(packet->psn); response != end; ++response) {
        const auto skipped = static_cast<std::uint64_t>(response->first - packet->psn) * bytes_in(qp->channel.mtu);
        if (opcode.is_atomic()) {
            preload(place, as_stored(response->second->headers().original), commands);
        } else if (opcode.operation == Operation::read) {
            preload({place.region, place.offset + skipped},
                    clip(response->second->payload(), 0, headers.length - skipped), commands);
        }
    }
    if (opcode.is_atomic())
        model.write_own(place.offset,
                        as_stored(atomic_result(headers, load_le(model.read(place.offset, atomic_size)))));
}

void PeerMemory::preload(Place place, Bytes data, std::vector<Command>& commands) {
    InferredRegion& region = regions_[raw(place.region)];
    MemoryModel& model = region.model.value();
    if (std::ranges::equal(model.read(place.offset, data.size()), data)) return;
    model.write_own(place.offset, to_vector(data));
    commands.emplace_back(WriteMemory{place.region, place.offset - region.first, to_vector(data)});
}

void PeerMemory::Writes::add(const QpPacketRef& ref, std::uint64_t address, std::uint64_t length) {
    latest = ref;
    first = std::min(first, address);
    end = std::max(end, address + length);
    const bool extends_a_range = ranges.contains(address) || ranges.contains(address - 1);
    if (extends_a_range || ranges.intervals() < max_inspected_ranges) ranges.add(address, address + length);
}

std::vector<std::pair<QpPacketRef, Inspect>> PeerMemory::inspections() const {
    std::vector<std::pair<QpPacketRef, Inspect>> found;
    std::vector<std::optional<RelativePsn>> unconfirmed(channels_.size());
    const auto is_confirmed = [&](const QpPacketRef& write) {
        auto& end = unconfirmed[raw(write.qp->id)];
        if (!end) end = first_unconfirmed_psn(*write.qp);
        return write.packet->psn < *end;
    };
    for (std::uint32_t id = 0; id < regions_.size(); ++id) {
        const InferredRegion& region = regions_[id];
        std::vector<const Writes*> writers;
        writers.reserve(region.writes.size());
        for (const auto& entry : region.writes) writers.push_back(&entry.second);
        std::ranges::sort(writers, {}, &Writes::first);
        const bool has_race = std::ranges::adjacent_find(writers, [](const Writes* one, const Writes* next) {
                                  return one->end > next->first;
                              }) != writers.end();
        if (has_race || region.invalidated_on || !region.model) continue;
        for (const Writes* writes : writers) {
            if (!is_confirmed(writes->latest)) continue;
            for (const auto& [first, end] : writes->ranges) {
                const std::uint64_t length =
                    std::min(std::min(end, region.end) - std::min(first, region.end), max_inspected_bytes);
                found.emplace_back(writes->latest,
                                   Inspect{{RegionId{id}, first - region.first}, region.model->read(first, length)});
            }
        }
    }
    return found;
}

void PeerMemory::translate(const QpPacketRef& ref, Transmit& transmit) const {
    const Requests& requests = channels_[raw(ref.qp->id)];
    const QpPacket& packet = *ref.packet;
    if (const auto id = region_at(requests.accesses, packet.psn); id && has_rkey(packet.opcode()))
        transmit.memory = {*id, packet.headers().address - regions_[raw(*id)].first};
    if (packet.opcode().has<Ieth>()) transmit.invalidates = region_at(requests.invalidations, packet.psn);
}

}  // namespace rdmascope::replay
