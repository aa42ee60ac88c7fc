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

/// The slope of the line that lies under all samples and closest to them: the clocks' drift, plus the steady growth of
/// a queue. `samples` are in order of time, and not empty.
double least_lags_slope(std::span<const ClockSample> samples);

/// The lag of a packet that nothing delayed: the clocks' offset and drift, plus the path's fixed delay.
class Floor {
public:
    /// `samples` are not empty. A drift that no clock has is cut down.
    Floor(std::span<const ClockSample> samples, double drift);

    Duration at(Time time) const;
    double drift() const { return drift_; }

private:
    ClockSample origin_;
    double drift_ = 0;
};

/// The usual lag among the samples nearest to `time`. Unlike a line, this follows a clock that is stepped.
Duration lag_near(std::span<const ClockSample> samples, Time time);

}  // namespace rdmascope
