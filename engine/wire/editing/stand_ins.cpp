#include "engine/wire/editing/stand_ins.hpp"

#include "engine/base/errors.hpp"
#include "engine/wire/wrappers.hpp"

namespace rdmascope {
namespace {

constexpr std::uint64_t locally_administered = 2;

/// Even a multicast address may tell of its site: it can hold a network's prefix, or the end of a host's address.
Gid range_for(const Gid& gid) {
    if (gid.is_ipv4()) return Gid::from(gid.is_multicast() ? std::array<Byte, 4>{239} : std::array<Byte, 4>{198, 18});
    if (gid.is_multicast()) return {{0xFF, 0x0E, 0, 0, 0, 0, 0, 0, 0, 0, 0x0D, 0xB8}};
    return gid.is_link_local() ? Gid{{0xFE, 0x80}} : Gid{{0x20, 0x01, 0x0D, 0xB8}};
}

}  // namespace

Gid StandIns::for_gid(const Gid& gid) {
    if (gid.is_zero()) return gid;
    if (const auto known = gids_.find(gid); known != gids_.end()) return known->second;
    for (;;) {
        Gid made_up = range_for(gid);
        const MutableBytes tail = MutableBytes{made_up.bytes}.last(4);
        store_be(tail, load_be(tail) + ++gids_made_up_);
        if (!taken_.contains(Address{made_up})) return gids_[gid] = made_up;
    }
}

std::uint64_t StandIns::for_mac(std::uint64_t mac) {
    constexpr std::uint64_t broadcast = 0xFFFF'FFFF'FFFF;
    constexpr std::uint64_t group_bit = std::uint64_t{1} << 40;
    if (mac == 0 || mac == broadcast) return mac;
    return locally_administered << 40 | (mac & group_bit) | number_of(mac);
}

std::uint64_t StandIns::for_guid(std::uint64_t guid) {
    return guid != 0 ? locally_administered << 56 | number_of(guid) : 0;
}

std::uint64_t StandIns::for_service_id(std::uint64_t id) {
    return id <= UINT32_MAX ? id : for_guid(id);
}

std::uint32_t StandIns::for_tunnel_id(std::uint32_t id) {
    const std::uint32_t vni = vnis_.try_emplace(id, vnis_.size() + 1).first->second;
    if (vni > Vxlan::vni.all_ones())
        throw InputError{"the capture has more GRE keys than there are VNIs to replace them"};
    return vni;
}

std::uint64_t StandIns::number_of(std::uint64_t identifier) {
    return identifiers_.try_emplace(identifier, identifiers_.size() + 1).first->second;
}

}  // namespace rdmascope
