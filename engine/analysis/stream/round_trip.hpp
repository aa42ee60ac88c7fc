// The shortest time in which a responder answers a packet, as seen from the tap.
#pragma once

#include "engine/analysis/stream/exchange.hpp"

namespace rdmascope {

/// An answer to a packet that was sent again may be to any copy, so it gives only bounds.
class RoundTrip {
public:
    /// `response` has the request's PSN.
    void add(const Request& request, const Response& response) {
        if (request.was_answered || response.frame < request.frame) return;
        has_exact_ |= !request.is_resend;
        since_first_ = std::min(since_first_, response.time - request.first_sent.time);
        since_latest_ = std::min(since_latest_, response.time - request.time);
    }

    /// 0 until there is an answer.
    Duration least() const {
        if (has_exact_) return since_first_;
        return since_latest_ != Duration::max() ? since_latest_ : Duration{};
    }

private:
    Duration since_first_ = Duration::max();
    Duration since_latest_ = Duration::max();
    bool has_exact_ = false;
};

}  // namespace rdmascope
