#include "replay/planner/peer_keys.hpp"

namespace rdmascope::replay {
namespace {

/// A small key also turns up by chance, so several sightings compete.
constexpr std::size_t max_sightings = 32;

/// A descriptor keeps its address this near to its key.
constexpr std::size_t max_distance = 64;

/// A request may point this far into the buffer that was advertised.
constexpr std::uint64_t max_offset = std::uint64_t{1} << 32;

struct KeyUse {
    MemoryKey key{};
    std::optional<std::uint64_t> address;
};

std::optional<KeyUse> key_used_by(const QpPacket& turn) {
    if (!turn.is(Role::request, ours)) return std::nullopt;
    const Headers& headers = turn.body().headers();
    if (turn.opcode().has<Ieth>()) return KeyUse{headers.invalidate};
    const bool names_memory = turn.opcode().has<AtomicEth>() || (turn.opcode().has<Reth>() && headers.length > 0);
    return names_memory ? std::optional{KeyUse{headers.key, headers.address}} : std::nullopt;
}

/// Where an application's own bytes begin: the payload, or a CM message's private data.
std::size_t application_data_at(const Body& body) {
    const auto message = body.cm();
    const std::size_t payload_at = body.opcode().payload_offset;
    return message ? payload_at + MadHeader::size + private_data_offset(message->kind) : payload_at;
}

struct Base {
    std::size_t at = 0;
    std::uint64_t offset = 0;  ///< of the request from it
    std::size_t distance = 0;  ///< from the key
};

/// The number near the key that comes closest to the address from below.
std::optional<Base> find_base(const Body& body, std::size_t key_at, ByteOrder order, std::uint64_t address) {
    std::optional<Base> best;
    const std::size_t first = std::max(application_data_at(body), key_at - std::min(key_at, max_distance));
    for (std::size_t at = first; at <= key_at + max_distance && at + sizeof address <= body.bytes().size(); ++at) {
        const bool overlaps_key = at < key_at + sizeof(MemoryKey) && key_at < at + sizeof address;
        const std::uint64_t value = load(order, clip(body.bytes(), at, sizeof address));
        if (overlaps_key || value > address || address - value >= max_offset) continue;
        const Base base{at, address - value, at < key_at ? key_at - at - sizeof(MemoryKey) : at - key_at};
        if (!best || std::tie(base.offset, base.distance) < std::tie(best->offset, best->distance)) best = base;
    }
    return best;
}

}  // namespace

PeerKeys::PeerKeys(std::span<const QpPacketRef> cues, Remarks& remarks) {
    for (const QpPacketRef& cue : cues) {
        if (const auto used = key_used_by(*cue.turn)) digests_[used->key];
    }
    if (digests_.empty()) return;
    for (const QpPacketRef& cue : cues) {
        if (!cue.turn->is_ours && !cue.turn->is_withheld) look_for_keys(cue);
        const auto used = key_used_by(*cue.turn);
        if (!used) continue;
        if (const auto use = trace_back(used->key, used->address)) {
            uses_[cue.turn] = *use;
        } else {
            remarks.add("the R_Key and address stay as recorded: the peer's packets do not hold them",
                        cue.turn->frame());
        }
    }
}

void PeerKeys::look_for_keys(const QpPacketRef& cue) {
    const Bytes bytes = cue.turn->body().bytes();
    for (std::size_t at = application_data_at(cue.turn->body()); at + sizeof(MemoryKey) <= bytes.size(); ++at) {
        for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
            const MemoryKey key{static_cast<std::uint32_t>(load(order, bytes.subspan(at, sizeof(MemoryKey))))};
            const auto found = digests_.find(key);
            if (found == digests_.end()) continue;
            found->second.push_front({cue, at, order});
            if (found->second.size() > max_sightings) found->second.pop_back();
        }
    }
}

/// The sighting whose address fits best, and of those the latest. Without any address, only the key is translated.
std::optional<PeerKeys::Use> PeerKeys::trace_back(MemoryKey key, std::optional<std::uint64_t> address) {
    const std::deque<PacketDigest>& digests = digests_.at(key);
    if (digests.empty()) return std::nullopt;
    const PacketDigest* best = &digests.front();
    std::optional<Base> best_base;
    for (const PacketDigest& digest : digests) {
        const auto base =
            address ? find_base(digest.cue.turn->body(), digest.at, digest.order, *address) : std::nullopt;
        if (!base || (best_base && base->offset >= best_base->offset)) continue;
        best = &digest;
        best_base = base;
    }
    const RegionId region = region_for(*best, best_base ? std::optional{best_base->at} : std::nullopt);
    return Use{{region, best_base ? best_base->offset : address.value_or(0)}, best->cue.conversation->id};
}

RegionId PeerKeys::region_for(const PacketDigest& digest, std::optional<std::size_t> address_at) {
    std::vector<Advert>& adverts = adverts_[digest.cue.turn];
    const auto known = std::ranges::find_if(adverts, [&](const Advert& it) {
        return it.key_at == digest.at && it.order == digest.order && it.address_at == address_at;
    });
    if (known != adverts.end()) return known->region;
    adverts.push_back({RegionId{regions_++}, digest.order, digest.at, address_at});
    return adverts.back().region;
}

std::vector<Advert> PeerKeys::adverts_in(const QpPacketRef& cue) const {
    const auto found = adverts_.find(cue.turn);
    return found != adverts_.end() ? found->second : std::vector<Advert>{};
}

void PeerKeys::translate(const QpPacketRef& cue, Transmit& transmit) const {
    const auto found = uses_.find(cue.turn);
    if (found == uses_.end()) return;
    const Use& use = found->second;
    if (cue.turn->opcode().has<Ieth>()) {
        transmit.invalidates = use.place.region;
    } else {
        transmit.memory = use.place;
    }
    transmit.key_told_on = use.told_on;
}

}  // namespace rdmascope::replay
