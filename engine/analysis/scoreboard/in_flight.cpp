#include "engine/analysis/scoreboard/in_flight.hpp"

namespace rdmascope {

void InFlight::add(const Request& request) {
    constexpr std::size_t first_capacity = 4;
    const Request* highest = newest();
    if (highest == nullptr || request.psn > highest->psn) {
        in_order_.reserve(first_capacity);
        in_order_.push_back(request);
    } else if (const std::size_t at = position_of(request.psn);
               at < in_order_.size() && in_order_[at].psn == request.psn) {
        in_order_[at] = request;
    } else {
        late_.edit().insert_or_assign(request.psn, request);
    }
}

void InFlight::remove_oldest() {
    if (!late_->empty() && oldest() == &late_->begin()->second) {
        late_.edit().erase(late_->begin());
    } else if (++head_ == in_order_.size()) {
        // Most flows are idle at any time, and an idle one should hold no memory.
        in_order_ = std::vector<Request>{};
        head_ = 0;
    } else if (head_ * 2 >= in_order_.size() && head_ >= 16) {
        in_order_.erase(in_order_.begin(), in_order_.begin() + static_cast<std::ptrdiff_t>(head_));
        head_ = 0;
    }
}

const Request* InFlight::newest() const {
    const Request* last = in_order_.empty() ? nullptr : &in_order_.back();
    if (late_->empty()) return last;
    const Request& last_late = late_->rbegin()->second;
    return last == nullptr || last_late.psn > last->psn ? &last_late : last;
}

[[gnu::noinline]] const Request* InFlight::first_from(RelativePsn psn) const {
    const std::size_t at = position_of(psn);
    const auto late = late_->lower_bound(psn);
    return lower_of(at < in_order_.size() ? &in_order_[at] : nullptr, late != late_->end() ? &late->second : nullptr);
}

std::size_t InFlight::position_of(RelativePsn psn) const {
    const auto live = std::span{in_order_}.subspan(head_);
    return head_ + static_cast<std::size_t>(std::ranges::lower_bound(live, psn, {}, &Request::psn) - live.begin());
}

}  // namespace rdmascope
