// CM messages on their way out, and the timers of those that await an answer.
#pragma once

#include <map>

#include "engine/endpoint/mad/routed_mad.hpp"

namespace rdmascope {

struct CmRetries {
    Duration timeout{};
    std::uint8_t count = 0;
};

class CmOutbox {
public:
    void send(const RoutedMad& message) { queue_.push_back({message}); }

    /// Sends it again until settle(). A connection awaits one answer at a time.
    void send_until_answered(CommunicationId id, const RoutedMad& message, CmRetries retries);
    void settle(CommunicationId id) { awaited_.erase(id); }

    /// An MRA promises the answer within this time.
    void stretch(CommunicationId id, Time now, Duration timeout);

    /// A timer starts when its message leaves.
    std::optional<RoutedMad> poll_transmit(Time now);

    /// Returns the connections that have run out of retries.
    std::vector<CommunicationId> on_timer(Time now);
    std::optional<Time> next_deadline() const;

private:
    struct Queued {
        RoutedMad message;
        std::optional<CommunicationId> timer;
    };

    struct Awaited {
        RoutedMad message;
        CmRetries retries;
        std::optional<Time> deadline;
    };

    std::deque<Queued> queue_;
    std::map<CommunicationId, Awaited> awaited_;
};

}  // namespace rdmascope
