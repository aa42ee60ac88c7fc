// A value for each of some PSNs of one sequence.
#pragma once

#include <map>

#include "replay/os/prefetch.hpp"
#include "replay/plan/body.hpp"

namespace rdmascope::replay {

/// PSNs mostly come in order, and are looked up in order. That takes constant time here, and no allocation for each;
/// any other order takes what a std::map does. A reference lasts until the next entry is made.
template <typename Value>
class PsnTable {
public:
    /// Null if it has no entry.
    const Value* find(RelativePsn psn) const {
        if (in_order_.empty() || psn > in_order_.back().psn) return nullptr;
        if (const Entry& entry = in_order_[seek(psn)]; entry.psn == psn) return &entry.value;
        const auto late = late_.find(psn);
        return late != late_.end() ? &late->second : nullptr;
    }

    /// The entry, and whether it is new.
    std::pair<Value&, bool> try_emplace(RelativePsn psn, Value value = {}) {
        if (in_order_.empty() || psn > in_order_.back().psn)
            return {in_order_.emplace_back(Entry{psn, std::move(value)}).value, true};
        if (Entry& entry = in_order_[seek(psn)]; entry.psn == psn) return {entry.value, false};
        const auto [late, is_new] = late_.try_emplace(psn, std::move(value));
        return {late->second, is_new};
    }

    Value& operator[](RelativePsn psn) { return try_emplace(psn).first; }

    /// Starts to load the newest entry, and the room behind it.
    void fetch_ahead() const {
        if (!in_order_.empty()) prefetch(&in_order_.back(), 2 * cache_line_size);
    }

private:
    struct Entry {
        RelativePsn psn;
        Value value;
    };

    /// The first entry at or behind a PSN that is not behind the last.
    std::size_t seek(RelativePsn psn) const {
        if (in_order_[latest_].psn < psn) ++latest_;
        if (in_order_[latest_].psn < psn || (latest_ > 0 && in_order_[latest_ - 1].psn >= psn))
            latest_ =
                static_cast<std::size_t>(std::ranges::lower_bound(in_order_, psn, {}, &Entry::psn) - in_order_.begin());
        return latest_;
    }

    std::vector<Entry> in_order_;
    std::map<RelativePsn, Value> late_;  ///< that came after a higher one
    mutable std::size_t latest_ = 0;
};

}  // namespace rdmascope::replay
