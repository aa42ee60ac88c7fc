#pragma once

#include "replay/plan/plan.hpp"

namespace rdmascope::replay {

/// The text that describes the difference, for each side. Both are empty if describe() shows that already.
struct Difference {
    std::string expected;
    std::string got;
};

/// How a live packet differs from the recorded one of the same kind and PSN, in what a peer may not choose:
/// not MSN, credits or flags. `is_resumed` says that a READ was asked for again from this PSN.
std::optional<Difference> compare(const Expect& expect, const Body& live, bool is_resumed);

/// `name` says what the bytes are, such as "payload".
std::optional<Difference> compare_bytes(std::string_view name, Bytes recorded, Bytes live);

}  // namespace rdmascope::replay
