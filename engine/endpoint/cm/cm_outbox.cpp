#include "engine/endpoint/cm/cm_outbox.hpp"

namespace rdmascope {

void CmOutbox::send_until_answered(CommunicationId id, const RoutedMad& message, CmRetries retries) {
    awaited_[id] = {message, retries};
    queue_.push_back({message, id});
}

void CmOutbox::stretch(CommunicationId id, Time now, Duration timeout) {
    const auto found = awaited_.find(id);
    if (found == awaited_.end()) return;
    found->second.retries.timeout = timeout;
    found->second.deadline = now + timeout;
}

std::optional<RoutedMad> CmOutbox::poll_transmit(Time now) {
    const auto next = take_oldest(queue_);
    if (!next) return std::nullopt;
    const auto found = next->timer ? awaited_.find(*next->timer) : awaited_.end();
    if (found != awaited_.end()) found->second.deadline = now + found->second.retries.timeout;
    return next->message;
}

std::vector<CommunicationId> CmOutbox::on_timer(Time now) {
    std::vector<CommunicationId> expired;
    for (auto& [id, awaited] : awaited_) {
        if (!awaited.deadline || *awaited.deadline > now) continue;
        awaited.deadline.reset();
        if (awaited.retries.count-- == 0) {
            expired.push_back(id);
        } else {
            queue_.push_back({awaited.message, id});
        }
    }
    for (const CommunicationId id : expired) settle(id);
    return expired;
}

std::optional<Time> CmOutbox::next_deadline() const {
    std::optional<Time> deadline;
    for (const auto& [id, awaited] : awaited_) deadline = earliest(deadline, awaited.deadline);
    return deadline;
}

}  // namespace rdmascope
