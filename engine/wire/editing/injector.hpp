// Faults for chosen packets: in a file, or on their way to a live peer.
#pragma once

#include "engine/wire/editing/field_names.hpp"

namespace rdmascope {

/// RDMA packets that meet every part. With no part, all do.
struct Choice {
    /// Ends included. A number must lie in any of them, unless there are none.
    using Ranges = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

    Ranges frames;
    std::vector<std::pair<NamedField, std::uint64_t>> values;
    std::uint64_t every = 1;  ///< of those that meet the rest
    Ranges places;            ///< among those that meet the rest, from 1
};

struct Fault {
    enum class Kind : std::uint8_t { set, mark_congestion, corrupt, delay, duplicate, drop, cut };

    Kind kind = Kind::drop;
    Choice choice;
    NamedField field;
    std::uint64_t value = 0;
    Duration delay{};
    std::string text;  ///< as the user wrote it

    std::uint64_t candidates = 0;
    std::uint64_t hits = 0;
};

struct DelayedFrame {
    Duration delay{};
    ByteVector bytes;
};

class Injector {
public:
    explicit Injector(std::vector<Fault> faults = {}) : faults_{std::move(faults)} {}

    /// What takes the frame's place: none, one or more. Choices go by the frame as it comes.
    std::vector<DelayedFrame> apply(const Frame& frame);

    /// With how many packets each has hit.
    const std::vector<Fault>& faults() const { return faults_; }

private:
    std::vector<Fault> faults_;
    bool is_cut_ = false;
};

}  // namespace rdmascope
