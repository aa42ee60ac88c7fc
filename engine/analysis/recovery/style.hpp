// Tells go-back-N from selective repeat.
#pragma once

#include "engine/analysis/recovery/episode.hpp"
#include "engine/base/term.hpp"

namespace rdmascope {

/// The style that an episode shows, for when everything that was sent before its NAK has been acknowledged.
std::optional<RecoveryStyle> style_of(const RecoveryEpisode& episode);

std::span<const Term> all_recovery_styles();
std::string_view to_string(RecoveryStyle style);

}  // namespace rdmascope
