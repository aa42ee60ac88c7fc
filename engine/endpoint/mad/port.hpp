#pragma once

#include "engine/endpoint/mad/gid_table.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {

/// Who a device is on its link.
struct Port {
    Mac mac{};
    std::uint64_t guid = 0;
    GidTable gids;
    std::vector<PKey> pkeys{default_pkey};

    /// Our P_Key that may talk to `theirs`.
    std::optional<PKey> pkey_matching(PKey theirs) const {
        const auto found = std::ranges::find_if(pkeys, [&](PKey ours) { return pkeys_match(ours, theirs); });
        return found == pkeys.end() ? std::nullopt : std::optional{*found};
    }
};

}  // namespace rdmascope
