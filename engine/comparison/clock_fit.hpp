// Relates the clocks of two captures through packets that both hold.
#pragma once

#include <span>
#include <vector>

#include "engine/wire/types.hpp"

namespace rdmascope {

/// A packet's time in one capture, and how much later it is by the other's clock.
struct ClockSample {
    Time time{};
    Duration lag{};
};

/// The lag of a packet that nothing delayed: the clocks' offset and drift, plus the path's fixed delay. It is the line
/// that lies under all samples and closest to them.
class Floor {
public:
    /// `samples` are in order of time, and not empty.
    explicit Floor(std::span<const ClockSample> samples);

    Duration at(Time time) const;
    double drift() const { return drift_; }

private:
    ClockSample origin_;
    double drift_ = 0;
};

/// The usual lag among the samples nearest to `time`. Unlike a line, this follows a clock that is stepped.
Duration lag_near(std::span<const ClockSample> samples, Time time);

}  // namespace rdmascope
