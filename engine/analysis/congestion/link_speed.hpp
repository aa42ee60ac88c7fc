// A pause time counts in bit times, and a capture does not state the link speed. This infers it.
#pragma once

#include <array>
#include <optional>

#include "engine/base/time.hpp"

namespace rdmascope {

class LinkSpeed {
public:
    /// `given` is what the user says. It outranks all evidence.
    explicit LinkSpeed(std::optional<double> given) : given_{given} {}

    /// The port has ended a pause after this time. A port resumes only traffic that is still paused.
    void note_resume(std::uint16_t quanta, Duration after);

    /// The first packet has passed this long after a pause that the port neither renewed nor ended.
    void note_restart(std::uint16_t quanta, Duration after);

    double bits_per_second() const { return given_.value_or(usual_speeds.at(chosen_)); }
    bool is_given() const { return given_.has_value(); }
    bool is_inferred() const { return !given_ && is_inferred_; }
    bool is_assumed() const { return !given_ && !is_inferred_; }

    Duration length_of(std::uint16_t quanta) const;

    /// How long the pause lasts on the slowest link that the evidence allows.
    Duration max_length_of(std::uint16_t quanta) const;

    /// A packet that passes this soon after a pause was already on its way, at any speed.
    static Duration time_to_stop(std::uint16_t quanta);

private:
    static constexpr std::array usual_speeds{800e9, 400e9, 200e9, 100e9, 50e9, 40e9, 25e9, 10e9};
    static constexpr std::size_t default_speed = 3;

    void choose();

    std::optional<double> given_;
    std::array<std::uint64_t, usual_speeds.size()> matching_restarts_{};
    std::uint64_t restarts_ = 0;
    bool is_inferred_ = false;

    // These are indices of `usual_speeds`.
    std::size_t fastest_possible_ = 0;
    std::size_t chosen_ = default_speed;
};

}  // namespace rdmascope
