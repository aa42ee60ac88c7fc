// Made-up addresses and identifiers. They are numbered as they first appear, so they tell nothing of the real ones.
#pragma once

#include <map>
#include <set>

#include "engine/wire/address.hpp"

namespace rdmascope {

/// One value always gets the same stand-in. Zero stays zero, and a group address stays a group address.
class StandIns {
public:
    /// None is made up that is among the `taken`.
    explicit StandIns(std::set<Address> taken = {}) : taken_{std::move(taken)} {}

    /// From the ranges for benchmarks and for documentation. A link-local one stays so.
    Gid for_gid(const Gid& gid);

    /// These are locally administered.
    std::uint64_t for_mac(std::uint64_t mac);
    std::uint64_t for_guid(std::uint64_t guid);

    /// A port or another small number stays. A large one may be a GUID, as those of SRP are.
    std::uint64_t for_service_id(std::uint64_t id);

    /// For a VNI or a GRE key other than 0. Throws InputError when there are more of them than there are VNIs.
    std::uint32_t for_tunnel_id(std::uint32_t id);

private:
    std::uint64_t number_of(std::uint64_t identifier);

    std::set<Address> taken_;
    std::map<Gid, Gid> gids_;
    std::uint32_t gids_made_up_ = 0;
    std::map<std::uint64_t, std::uint64_t> identifiers_;
    std::map<std::uint32_t, std::uint32_t> vnis_;
};

}  // namespace rdmascope
