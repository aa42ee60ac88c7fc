#include "replay/planner/peer/peer_keys.hpp"

namespace rdmascope::replay {
namespace {

/// A small key also occurs by chance, so several matches are kept.
constexpr std::size_t max_matches = 32;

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
    const std::size_t first = std::max(application_data_at(body), key_at - std::min(key_at, max_advert_distance));
    for (std::size_t at = first; at <= key_at + max_advert_distance && at + sizeof address <= body.bytes().size();
         ++at) {
        const bool overlaps_key = at < key_at + sizeof(MemoryKey) && key_at < at + sizeof address;
        const std::uint64_t value = load(order, clip(body.bytes(), at, sizeof address));
        if (overlaps_key || value > address || address - value >= max_buffer_offset) continue;
        const Base base{at, address - value, at < key_at ? key_at - at - sizeof(MemoryKey) : at - key_at};
        if (!best || std::tie(base.offset, base.distance) < std::tie(best->offset, best->distance)) best = base;
    }
    return best;
}

}  // namespace

PeerKeys::PeerKeys(const std::unordered_set<MemoryKey>& keys, SideChannels& side_channels)
    : side_channels_{side_channels} {
    for (const MemoryKey key : keys) matches_[key];
}

std::optional<PeerKeys::Use> PeerKeys::follow(const QpPacketRef& ref) {
    if (matches_.empty()) return std::nullopt;
    if (!ref.packet->is_ours && !ref.packet->is_ignored) look_for_keys(ref);
    const auto used = key_used_by(*ref.packet);
    if (!used) return std::nullopt;
    if (const auto place = side_channels_.place_of(*used, ref.packet->frame, regions_)) return Use{*place};
    return find_advert(used->key, used->address);
}

void PeerKeys::restart() {
    for (auto& [key, matches] : matches_) matches.clear();
}

void PeerKeys::look_for_keys(const QpPacketRef& ref) {
    const Bytes bytes = ref.packet->body.bytes();
    for (std::size_t at = application_data_at(ref.packet->body); at + sizeof(MemoryKey) <= bytes.size(); ++at) {
        for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
            const MemoryKey key{static_cast<std::uint32_t>(load(order, bytes.subspan(at, sizeof(MemoryKey))))};
            const auto found = matches_.find(key);
            if (found == matches_.end()) continue;
            found->second.insert(
                found->second.begin(),
                {{ref.packet->frame, ref.packet->psn}, ref.qp->id, ref.packet->body.detached(), at, order});
            if (found->second.size() > max_matches) found->second.pop_back();
        }
    }
}

/// Chooses the match whose address fits best, and of those the latest. If none has an address, only the key is
/// translated.
std::optional<PeerKeys::Use> PeerKeys::find_advert(MemoryKey key, std::optional<std::uint64_t> address) {
    const std::vector<KeyMatch>& matches = matches_.at(key);
    if (matches.empty()) return std::nullopt;
    const KeyMatch* best = &matches.front();
    std::optional<Base> best_base;
    for (const KeyMatch& match : matches) {
        const auto base = address ? find_base(match.body, match.at, match.order, *address) : std::nullopt;
        if (!base || (best_base && base->offset >= best_base->offset)) continue;
        best = &match;
        best_base = base;
    }
    const RegionId region = region_for(*best, best_base ? std::optional{best_base->at} : std::nullopt);
    return Use{{region, best_base ? best_base->offset : address.value_or(0)}, best->channel};
}

RegionId PeerKeys::region_for(const KeyMatch& match, std::optional<std::size_t> address_at) {
    std::vector<Advert>& adverts = adverts_[match.packet];
    const auto known = std::ranges::find_if(adverts, [&](const Advert& it) {
        return it.key_at == match.at && it.order == match.order && it.address_at == address_at;
    });
    if (known != adverts.end()) return known->region;
    adverts.push_back({RegionId{regions_++}, match.order, match.at, address_at});
    return adverts.back().region;
}

std::vector<Advert> PeerKeys::adverts_in(const QpPacketRef& ref) const {
    const auto found = adverts_.find({ref.packet->frame, ref.packet->psn});
    return found != adverts_.end() ? found->second : std::vector<Advert>{};
}

}  // namespace rdmascope::replay
