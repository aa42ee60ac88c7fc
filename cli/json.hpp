#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace rdmascope::cli {

using Json = nlohmann::ordered_json;

/// Keys are added under one schema number, and never renamed or removed.
inline constexpr int json_schema = 1;

/// `convert(*value)`, or null.
template <typename Value, typename Convert = std::identity>
Json or_null(const std::optional<Value>& value, Convert convert = {}) {
    return value ? Json(std::invoke(convert, *value)) : Json(nullptr);
}

}  // namespace rdmascope::cli
