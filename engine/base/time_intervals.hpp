// The stretches of time during which something held, in bounded memory.
#pragma once

#include <vector>

#include "engine/base/time.hpp"

namespace rdmascope {

class TimeIntervals {
public:
    /// Beyond `max_spans`, which is even, neighbours are merged, with their time taken as spread evenly.
    explicit TimeIntervals(std::size_t max_spans) : max_spans_{max_spans} {}

    /// Spans come in order. Each cuts the one before it short.
    void add(Time from, Duration length);

    /// The latest span lasts no longer than this.
    void cut(Time now);

    Duration within(Time from, Time until) const { return before(until) - before(from); }
    Duration shared_with(const TimeIntervals& other) const;

private:
    struct Span {
        Time from{};
        Time until{};
        Duration covered_before{};
        Duration covered{};
    };

    Duration before(Time time) const;

    std::vector<Span> spans_;
    std::size_t max_spans_;
};

}  // namespace rdmascope
