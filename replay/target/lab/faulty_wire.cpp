#include "replay/target/lab/faulty_wire.hpp"

#include "engine/wire/unwrap.hpp"

namespace rdmascope::replay {
namespace {

constexpr int frames_at_a_time = 64;
constexpr Duration retry_a_full_link_after = std::chrono::microseconds{200};

/// Beyond this, frames stay with their sender and hold it up. The wire itself never loses one.
constexpr std::size_t max_in_flight = 1 << 14;

}  // namespace

std::optional<Time> FaultyWire::carry(WaitList& list) {
    std::optional<Time> next;
    for (Way& way : ways_) {
        take_in(way);
        next = earliest(next, deliver(way));
        if (way.in_flight.size() < max_in_flight) list.push_back(readable(way.from.descriptor()));
    }
    return next;
}

void FaultyWire::take_in(Way& way) {
    for (int count = 0; count < frames_at_a_time && way.in_flight.size() < max_in_flight; ++count) {
        const auto frame = way.from.receive();
        if (!frame) return;
        const Time now = clock_now();
        if (taps_.before_faults) taps_.before_faults(now, *frame);
        if (unwrap(LinkType::ethernet, *frame)) ++packets_;
        for (auto& [delay, bytes] : injector_.apply({.number = packets_, .time = now, .bytes = *frame}))
            way.in_flight.emplace(now + delay, std::move(bytes));
    }
}

std::optional<Time> FaultyWire::deliver(Way& way) const {
    for (auto& frames = way.in_flight; !frames.empty(); frames.erase(frames.begin())) {
        const auto& [due, bytes] = *frames.begin();
        const Time now = clock_now();
        if (due > now) return due;
        const Link::Sending result = way.to.send(bytes);
        if (result == Link::Sending::full) return now + retry_a_full_link_after;
        if (result == Link::Sending::sent && taps_.after_faults) taps_.after_faults(now, bytes);
    }
    return std::nullopt;
}

}  // namespace rdmascope::replay
