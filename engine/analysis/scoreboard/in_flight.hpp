// The latest transmission of each request that awaits its ACK.
#pragma once

#include <map>
#include <vector>

#include "engine/analysis/scoreboard/packets.hpp"
#include "engine/base/lazy_box.hpp"

namespace rdmascope {

/// Requests that arrive in order lie in a vector. The others lie in a map, so that reordering of any depth stays cheap.
class InFlight {
public:
    bool empty() const { return size() == 0; }
    std::size_t size() const { return in_order_.size() - head_ + late_->size(); }

    /// Takes the place of an earlier transmission of the same PSN.
    void add(const Request& request);
    void remove_oldest();

    // These return null if there is none.
    const Request* oldest() const {
        return lower_of(head_ < in_order_.size() ? &in_order_[head_] : nullptr,
                        late_->empty() ? nullptr : &late_->begin()->second);
    }
    const Request* newest() const;
    const Request* first_from(RelativePsn psn) const;
    const Request* find(RelativePsn psn) const {
        // On a short link, most ACKs are for the newest request.
        if (!in_order_.empty() && in_order_.back().psn == psn) return &in_order_.back();
        const Request* found = first_from(psn);
        return found != nullptr && found->psn == psn ? found : nullptr;
    }

    /// In no particular order.
    template <typename Visit>
    void for_each(Visit visit) const {
        for (const Request& request : std::span{in_order_}.subspan(head_)) visit(request);
        for (const auto& entry : *late_) visit(entry.second);
    }

private:
    static const Request* lower_of(const Request* one, const Request* other) {
        return one == nullptr || (other != nullptr && other->psn < one->psn) ? other : one;
    }

    std::size_t position_of(RelativePsn psn) const;

    // Not a deque: an idle one costs over half a kilobyte, and there is one for every flow.
    std::vector<Request> in_order_;
    std::size_t head_ = 0;
    LazyBox<std::map<RelativePsn, Request>> late_;
};

}  // namespace rdmascope
