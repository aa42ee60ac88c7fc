// The R_Keys that a responder has accepted.
#pragma once

#include <vector>

#include "engine/analysis/events/limits.hpp"
#include "engine/base/lazy_box.hpp"

namespace rdmascope {

class WorkingKeys {
public:
    void add(MemoryKey key) {
        if (!first_) first_ = key;
        if (!is_full() && !contains(key)) others_.edit().push_back(key);
    }

    /// Nothing if it may be one that there was no room for.
    std::optional<bool> has_worked(MemoryKey key) const {
        return contains(key) || !is_full() ? std::optional{contains(key)} : std::nullopt;
    }

private:
    bool is_full() const { return 1 + others_->size() == limits::working_keys.max; }
    bool contains(MemoryKey key) const { return first_ == key || std::ranges::count(*others_, key) > 0; }

    std::optional<MemoryKey> first_;
    LazyBox<std::vector<MemoryKey>> others_;
};

}  // namespace rdmascope
