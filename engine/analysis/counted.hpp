#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace rdmascope {

/// Such as "1 frame" or "2 frames".
inline std::string counted(std::uint64_t count, std::string_view thing) {
    return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

}  // namespace rdmascope
