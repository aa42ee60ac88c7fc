// The requests of one flow that await an answer, in PSN order.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/analysis/stream/exchange.hpp"

namespace rdmascope {

class Outstanding {
public:
    static constexpr std::size_t limit = 8192;

    bool empty() const { return head_ == requests_.size(); }
    std::size_t size() const { return requests_.size() - head_; }
    const Request& oldest() const { return requests_[head_]; }

    void pop() {
        ++head_;
        // Most flows are idle at any time, and the next to send gets this memory while it is still in the cache.
        if (empty()) return clear();
        if (head_ * 2 < requests_.size()) return;
        requests_.erase(requests_.begin(), requests_.begin() + static_cast<std::ptrdiff_t>(head_));
        head_ = 0;
    }

    void clear() { *this = {}; }

    const Request* find(Psn psn) const {
        const Request* found = find_from(psn);
        return found != nullptr && found->psn == psn ? found : nullptr;
    }

    /// The first at or after `psn`.
    const Request* find_from(Psn psn) const {
        const std::size_t at = position_of(psn);
        return at < requests_.size() ? &requests_[at] : nullptr;
    }

    std::span<const Request> all() const { return std::span{requests_}.subspan(head_); }

    /// Takes the place of an earlier transmission of the same PSN.
    void add(const Request& request) {
        if (empty()) requests_.reserve(first_capacity);
        if (empty() || request.psn - requests_.back().psn > 0) {
            requests_.push_back(request);
        } else if (const std::size_t at = position_of(request.psn);
                   at < requests_.size() && requests_[at].psn == request.psn) {
            requests_[at] = request;
        } else {
            requests_.insert(requests_.begin() + static_cast<std::ptrdiff_t>(at), request);
        }
    }

private:
    static constexpr std::size_t first_capacity = 4;

    std::size_t position_of(Psn psn) const {
        const auto live = all();
        const auto found =
            std::ranges::partition_point(live, [&](const Request& request) { return psn - request.psn > 0; });
        return head_ + static_cast<std::size_t>(found - live.begin());
    }

    // Not a deque: an idle one costs over half a kilobyte, and there is one for every flow.
    std::vector<Request> requests_;
    std::size_t head_ = 0;
};

}  // namespace rdmascope
