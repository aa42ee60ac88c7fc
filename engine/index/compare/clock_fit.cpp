#include "engine/index/compare/clock_fit.hpp"

#include <algorithm>

namespace rdmascope {
namespace {

/// No working clock drifts more. A steeper line would explain away a queue that grows.
constexpr double max_drift = 1e-3;

constexpr std::size_t near_samples = 4;
constexpr Duration negligible_for_drift = std::chrono::milliseconds{1};

double slope(const ClockSample& from, const ClockSample& to) {
    return static_cast<double>((to.lag - from.lag).count()) / static_cast<double>((to.time - from.time).count());
}

std::vector<ClockSample> lower_hull(std::span<const ClockSample> samples) {
    std::vector<ClockSample> hull;
    for (const ClockSample& sample : samples) {
        if (!hull.empty() && hull.back().time == sample.time) {
            if (hull.back().lag <= sample.lag) continue;
            hull.pop_back();
        }
        while (hull.size() > 1 && slope(hull[hull.size() - 2], hull.back()) >= slope(hull.back(), sample))
            hull.pop_back();
        hull.push_back(sample);
    }
    return hull;
}

}  // namespace

double least_lags_slope(std::span<const ClockSample> samples) {
    const std::vector<ClockSample> hull = lower_hull(samples);
    const Time middle = samples.front().time + (samples.back().time - samples.front().time) / 2;
    const auto behind = std::ranges::upper_bound(hull, middle, {}, &ClockSample::time);
    return behind != hull.end() ? slope(*std::prev(behind), *behind) : 0;
}

Floor::Floor(std::span<const ClockSample> samples, double drift)
    : origin_{samples.front()}, drift_{std::clamp(drift, -max_drift, max_drift)} {
    for (const ClockSample& sample : samples) {
        if (sample.lag < at(sample.time)) origin_ = sample;
    }
}

Duration Floor::at(Time time) const {
    return origin_.lag + std::chrono::round<Duration>((time - origin_.time) * drift_);
}

Duration lag_near(std::span<const ClockSample> samples, Time time) {
    const auto at =
        static_cast<std::size_t>(std::ranges::lower_bound(samples, time, {}, &ClockSample::time) - samples.begin());
    const std::size_t first = at - std::min(at, near_samples);
    const auto around = samples.subspan(first, std::min(samples.size(), at + near_samples) - first);

    // The median, without those so much further off than the nearest that the drift since would count.
    const auto distance = [&](const ClockSample& it) { return std::chrono::abs(it.time - time); };
    const Duration furthest = distance(std::ranges::min(around, {}, distance)) + negligible_for_drift;
    std::vector<Duration> lags;
    for (const ClockSample& sample : around) {
        if (distance(sample) <= furthest) lags.push_back(sample.lag);
    }
    std::ranges::sort(lags);
    return lags[(lags.size() - 1) / 2];
}

}  // namespace rdmascope
