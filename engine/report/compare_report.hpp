// The two forms of `compare`'s report.
#pragma once

#include "engine/index/compare/comparison.hpp"

namespace rdmascope {

/// The first capture is called A, and the second B.
inline std::string_view label_of(std::size_t capture) {
    return capture == 0 ? "A" : "B";
}

void print_comparison_text(const Comparison& comparison, const std::array<std::string, 2>& names, bool all);
void print_comparison_json(const Comparison& comparison, const std::array<std::string, 2>& names);

}  // namespace rdmascope
