// A port's addresses. The table need not be packed: valid entries may follow empty ones.
#pragma once

#include <vector>

#include "engine/wire/address.hpp"

namespace rdmascope {

enum class GidType : std::uint8_t { roce_v1, roce_v2 };

struct GidEntry {
    Gid gid;  ///< all zeros in an empty entry
    GidType type = GidType::roce_v2;
    bool is_readable = true;  ///< on a real port, reading an entry can fail

    bool is_usable() const { return is_readable && !gid.is_zero(); }
};

class GidTable {
public:
    GidTable() = default;
    explicit GidTable(std::vector<GidEntry> entries) : entries_{std::move(entries)} {}

    /// Nothing if the entry is empty, unreadable or beyond the table.
    std::optional<GidEntry> at(std::size_t index) const {
        return index < entries_.size() && entries_[index].is_usable() ? std::optional{entries_[index]} : std::nullopt;
    }

    /// Searches the whole table. The all-zero GID matches nothing.
    std::optional<std::size_t> find(const Gid& gid, GidType type) const {
        for (std::size_t index = 0; index < entries_.size(); ++index) {
            const GidEntry& entry = entries_[index];
            if (entry.is_usable() && entry.gid == gid && entry.type == type) return index;
        }
        return std::nullopt;
    }

private:
    std::vector<GidEntry> entries_;
};

}  // namespace rdmascope
