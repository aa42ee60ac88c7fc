#include "replay/planner/peer_memory.hpp"

#include "engine/wire/conformance.hpp"

namespace rdmascope::replay {
namespace {

/// As much as a process can address.
constexpr std::uint64_t largest_region = std::uint64_t{1} << 47;

// A pinned region takes in an access if it stays this small, or if the access is this near.
constexpr std::uint64_t small_region = 4 << 20;
constexpr std::uint64_t small_gap = 64 << 10;

// For each channel and region.
constexpr std::size_t max_inspected_ranges = 16;
constexpr std::uint64_t max_inspected_bytes = 1 << 20;

/// The trace shows that the peer took all requests before this PSN as they were meant.
RelativePsn end_of_landed(const QpTrace& conversation) {
    constexpr RelativePsn none = std::numeric_limits<RelativePsn>::min();
    RelativePsn end = none;
    for (const QpPacket& turn : conversation.turns) {
        if (turn.packet->is_malformed || turn.is_answer(Answer::fatal_nak)) return none;
        if (turn.is(Role::response, peers) && !turn.is_withheld) end = std::max(end, turn.acknowledges_before());
    }
    return end;
}

bool names_memory(const OpcodeInfo& opcode) {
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

PeerMemory::PeerMemory(std::span<const QpPacketRef> cues, std::size_t channels, bool pins, MemoryBudget& budget)
    : pins_{pins}, budget_{budget}, channels_(channels) {
    for (const QpPacketRef& cue : cues) {
        if (cue.turn == &cue.conversation->turns.front()) collect_answers(cue);
        if (cue.turn->is(Role::request, ours)) survey(cue);
    }
}

void PeerMemory::collect_answers(const QpPacketRef& first) {
    for (const QpPacket& turn : first.conversation->turns) {
        const bool is_denial = turn.is_answer(Answer::fatal_nak) && denies_access(turn.body());
        if (turn.is(Role::response, peers) && (turn.opcode().operation != Operation::acknowledge || is_denial))
            requests_of(first).answers.try_emplace(turn.psn, &turn.body());
    }
}

void PeerMemory::survey(const QpPacketRef& cue) {
    Requests& requests = requests_of(cue);
    const RelativePsn psn = cue.turn->psn;
    if (names_memory(cue.turn->opcode()) && !requests.accesses.contains(psn)) {
        if (const auto region = region_for(cue)) requests.accesses[psn] = *region;
    }
    if (!cue.turn->opcode().has<Ieth>() || requests.invalidations.contains(psn)) return;
    const MemoryKey key = cue.turn->body().headers().invalidate;
    const auto valid = valid_keys_.extract(key);
    const RegionId region =
        valid ? valid.mapped().begin()->second : RegionId{static_cast<std::uint32_t>(areas_.size())};
    if (!valid) areas_.push_back({.end = 1, .access = Access::remote_write});
    requests.invalidations[psn] = region;
    areas_[raw(region)].invalidated_on = cue.conversation->id;
}

RegionId PeerMemory::area_around(const MemoryRange& range) {
    auto& known = valid_keys_[range.key];
    const std::uint64_t end = range.address + range.length;
    const auto takes_it_in = [&](RegionId region) {
        const Area& area = areas_[raw(region)];
        const std::uint64_t span = std::max(area.end, end) - std::min(area.first, range.address);
        return !pins_ || (known.size() == 1 && span <= small_region) ||
               span <= area.end - area.first + range.length + small_gap;
    };
    const auto above = known.upper_bound(range.address);
    if (above != known.begin() && takes_it_in(std::prev(above)->second)) return std::prev(above)->second;
    if (above != known.end() && takes_it_in(above->second)) return above->second;
    areas_.push_back({range.address, end});
    return known[range.address] = RegionId{static_cast<std::uint32_t>(areas_.size() - 1)};
}

std::optional<RegionId> PeerMemory::region_for(const QpPacketRef& cue) {
    const Headers& headers = cue.turn->body().headers();
    const OpcodeInfo& opcode = cue.turn->opcode();
    const MemoryRange range{headers.address, headers.key, opcode.is_atomic() ? atomic_size : headers.length};
    const std::uint64_t end = range.address + range.length;
    const auto& answers = requests_of(cue).answers;
    const auto answer = answers.find(cue.turn->psn);
    const bool was_denied = answer != answers.end() && denies_access(*answer->second);
    // No key is checked for an empty READ or WRITE.
    const bool is_empty = range.length == 0 && opcode.operation != Operation::flush;
    if (was_denied || is_empty || end < range.address) return std::nullopt;

    const RegionId region = area_around(range);
    Area& area = areas_[raw(region)];
    area.first = std::min(area.first, range.address);
    area.end = std::max(area.end, end);
    area.access = area.access | access_for(opcode.operation);
    if (area.end - area.first > largest_region)
        refuse(cue.turn->frame(), "its R_Key spans more memory than one region can");
    budget_.take(pins_ ? add_pages(area.pages, area.first, area.end) : add_pages(area.pages, range.address, end),
                 cue.turn->frame());
    return region;
}

std::vector<Command> PeerMemory::prepare(const QpPacketRef& cue) {
    std::vector<Command> commands;
    for (const auto* uses : {&requests_of(cue).accesses, &requests_of(cue).invalidations}) {
        const auto region = region_at(*uses, cue.turn->psn);
        if (!region || areas_[raw(*region)].model) continue;
        Area& area = areas_[raw(*region)];
        const std::uint64_t length = std::max<std::uint64_t>(area.end - area.first, 1);
        area.model.emplace();
        commands.emplace_back(RegisterRegion{*region, length, area.access | Access::local_write,
                                             static_cast<std::uint32_t>(area.first % Region::page_size),
                                             area.invalidated_on});
    }
    if (cue.turn->is_taken) follow(cue, commands);
    return commands;
}

/// Only what our own WRITEs and atomics do not explain is preloaded, so the rest tests the endpoint's memory.
void PeerMemory::follow(const QpPacketRef& cue, std::vector<Command>& commands) {
    const auto& [conversation, turn] = cue;
    const OpcodeInfo& opcode = turn->opcode();
    const Headers& headers = turn->body().headers();
    Requests& requests = requests_of(cue);
    if (opcode.starts_message()) requests.open.reset();
    if (const auto region = region_at(requests.accesses, turn->psn)) requests.open = {*region, headers.address};
    if (!requests.open) return;
    Place& place = *requests.open;
    Area& area = areas_[raw(place.region)];
    MemoryModel& model = area.model.value();
    if (opcode.is_atomic()) area.writes[conversation->id].add(cue, place.offset, atomic_size);

    if (opcode.operation == Operation::write || opcode.operation == Operation::atomic_write) {
        model.write(place.offset, turn->body().payload());
        area.writes[conversation->id].add(cue, place.offset, turn->body().payload().size());
        place.offset += turn->body().payload().size();
        return;
    }
    const auto end = requests.answers.lower_bound(conversation->end_of(*turn));
    for (auto answer = requests.answers.lower_bound(turn->psn); answer != end; ++answer) {
        const auto skipped = static_cast<std::uint64_t>(answer->first - turn->psn) * bytes_in(conversation->mtu);
        if (opcode.is_atomic()) {
            preload(place, as_stored(answer->second->headers().original), commands);
        } else if (opcode.operation == Operation::read) {
            preload({place.region, place.offset + skipped},
                    clip(answer->second->payload(), 0, headers.length - skipped), commands);
        }
    }
    if (opcode.is_atomic())
        model.write_own(place.offset,
                        as_stored(atomic_result(headers, load_le(model.read(place.offset, atomic_size)))));
}

void PeerMemory::preload(Place place, Bytes data, std::vector<Command>& commands) {
    Area& area = areas_[raw(place.region)];
    MemoryModel& model = area.model.value();
    if (std::ranges::equal(model.read(place.offset, data.size()), data)) return;
    model.write_own(place.offset, to_vector(data));
    commands.emplace_back(WriteMemory{place.region, place.offset - area.first, to_vector(data)});
}

void PeerMemory::Writes::add(const QpPacketRef& cue, std::uint64_t address, std::uint64_t length) {
    latest = cue;
    first = std::min(first, address);
    end = std::max(end, address + length);
    const bool extends_a_range = ranges.contains(address) || ranges.contains(address - 1);
    if (extends_a_range || ranges.intervals() < max_inspected_ranges) ranges.add(address, address + length);
}

std::vector<std::pair<QpPacketRef, Inspect>> PeerMemory::inspections() const {
    std::vector<std::pair<QpPacketRef, Inspect>> found;
    std::vector<std::optional<RelativePsn>> landed(channels_.size());
    const auto is_sure_to_land = [&](const QpPacketRef& write) {
        auto& end = landed[raw(write.conversation->id)];
        if (!end) end = end_of_landed(*write.conversation);
        return write.turn->psn < *end;
    };
    for (std::uint32_t region = 0; region < areas_.size(); ++region) {
        const Area& area = areas_[region];
        std::vector<const Writes*> writers;
        writers.reserve(area.writes.size());
        for (const auto& entry : area.writes) writers.push_back(&entry.second);
        std::ranges::sort(writers, {}, &Writes::first);
        const bool is_raced = std::ranges::adjacent_find(writers, [](const Writes* one, const Writes* next) {
                                  return one->end > next->first;
                              }) != writers.end();
        if (is_raced || area.invalidated_on || !area.model) continue;
        for (const Writes* writes : writers) {
            if (!is_sure_to_land(writes->latest)) continue;
            for (const auto& [first, end] : writes->ranges) {
                const std::uint64_t length =
                    std::min(std::min(end, area.end) - std::min(first, area.end), max_inspected_bytes);
                found.emplace_back(writes->latest,
                                   Inspect{{RegionId{region}, first - area.first}, area.model->read(first, length)});
            }
        }
    }
    return found;
}

void PeerMemory::translate(const QpPacketRef& cue, Transmit& transmit) const {
    const Requests& requests = channels_[raw(cue.conversation->id)];
    const QpPacket& turn = *cue.turn;
    if (const auto region = region_at(requests.accesses, turn.psn); region && names_memory(turn.opcode()))
        transmit.memory = {*region, turn.body().headers().address - areas_[raw(*region)].first};
    if (turn.opcode().has<Ieth>()) transmit.invalidates = region_at(requests.invalidations, turn.psn);
}

}  // namespace rdmascope::replay
