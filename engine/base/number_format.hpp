// Numbers as people read them.
#pragma once

#include <string>

#include "engine/base/time.hpp"

namespace rdmascope {

/// Such as "1 frame" or "2 frames".
std::string counted(std::uint64_t count, std::string_view thing);

/// Such as "once" or "2 times".
std::string times(std::uint64_t count);

// These give three significant digits.
std::string show_time(Duration duration);
std::string show_bytes(std::uint64_t bytes);
std::string show_rate(double bits_per_second);

/// Such as "42%" or "0.3%". Only the whole is "100%", and only nothing is "0%".
std::string show_share(double share);

inline double seconds_in(Duration duration) {
    return std::chrono::duration<double>{duration}.count();
}

/// `part / whole`, kept within 0 and 1.
double share_of(Duration part, Duration whole);

}  // namespace rdmascope
