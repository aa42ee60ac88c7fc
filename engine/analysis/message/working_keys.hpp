// The R_Keys that a responder has accepted.
#pragma once

#include <vector>

#include "engine/analysis/events/limits.hpp"
#include "engine/base/lazy_box.hpp"

namespace rdmascope {

/// The access rights that an R_Key has been seen to have.
struct KeyRights {
    bool read : 1 = false;
    bool write : 1 = false;
    bool atomic : 1 = false;

    bool any() const { return read || write || atomic; }
};

class WorkingKeys {
public:
    void add(MemoryKey key, const OpcodeInfo& opcode) {
        if (!first_.rights.any()) first_.key = key;
        Entry* entry = first_.key == key ? &first_ : find_or_add_other(key);
        if (entry == nullptr) return;
        entry->rights.read |= opcode.operation == Operation::read;
        entry->rights.atomic |= opcode.is_atomic();
        entry->rights.write |= opcode.operation != Operation::read && !opcode.is_atomic();
    }

    /// Nothing if it may be a key that there was no room for.
    std::optional<KeyRights> rights_of(MemoryKey key) const {
        if (first_.key == key) return first_.rights;
        const auto found = std::ranges::find(*others_, key, &Entry::key);
        if (found != others_->end()) return found->rights;
        return is_full() ? std::nullopt : std::optional{KeyRights{}};
    }

private:
    struct Entry {
        MemoryKey key{};
        KeyRights rights;
    };

    bool is_full() const { return 1 + others_->size() == limits::working_keys.max; }

    Entry* find_or_add_other(MemoryKey key) {
        std::vector<Entry>& others = others_.edit();
        const auto found = std::ranges::find(others, key, &Entry::key);
        if (found != others.end()) return &*found;
        return is_full() ? nullptr : &others.emplace_back(Entry{key});
    }

    Entry first_;
    LazyBox<std::vector<Entry>> others_;
};

}  // namespace rdmascope
