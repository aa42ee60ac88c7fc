// Delta debugging: takes out of a sample all that a test does not need, from whole connections down to packets.
#pragma once

#include <functional>

#include "replay/shrink/sample.hpp"

namespace rdmascope::replay {

class Shrinker {
public:
    using Reader = std::function<Trace(const Sample&)>;
    using Test = std::function<bool(const Sample&)>;

    /// `sample` must pass the test.
    Shrinker(Sample sample, Reader read, Test still_shows)
        : best_{std::move(sample)}, read_{std::move(read)}, still_shows_{std::move(still_shows)} {}

    /// Ends when no single cut can be made. If the test throws, best() still holds.
    void run();

    const Sample& best() const { return best_; }

private:
    bool cut_at(Grain grain);
    bool keep_if_it_shows(Sample candidate);
    void blank_payloads();

    Sample best_;
    Reader read_;
    Test still_shows_;
    std::set<std::uint64_t> tried_;  ///< a digest of each candidate
};

}  // namespace rdmascope::replay
