// Changes a Sample as a network, a capture or a faulty stack would. Blind changes end at the ICRC check.
#pragma once

#include <random>

#include "tests/fuzz/sample.hpp"

namespace rdmascope::fuzz {

/// libFuzzer's own mutation: changes the first `size` bytes in place, and returns how many there are now.
using MutateBytes = std::size_t (*)(Byte* bytes, std::size_t size, std::size_t max);

void mutate(Sample& sample, std::minstd_rand& random, MutateBytes mutate_bytes);

/// The frames of both, each in their order, mixed or one after the other.
Sample cross(const Sample& one, const Sample& other, std::minstd_rand& random);

}  // namespace rdmascope::fuzz
