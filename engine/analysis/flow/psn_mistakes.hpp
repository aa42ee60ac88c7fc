// What the PSNs of a requester that has failed say about a mistake in its count.
#pragma once

#include "engine/analysis/flow/flow.hpp"

namespace rdmascope {

/// The request after a READ does not have the PSN after the READ's responses.
struct MisjudgedRead {
    FrameNumber read = 0;
    FrameNumber next = 0;
    std::uint32_t length = 0;
    std::uint32_t taken = 0;  ///< PSNs, by the responses
    std::uint32_t left = 0;   ///< for them, by the requester
};

/// The responder expects another first PSN than the requester starts with, on every retry.
struct DisputedStart {
    Psn sent;
    Psn expected;
    FrameNumber response = 0;  ///< or the CM message that shows it
};

/// `error` is the first error of the flow's connection, or null.
std::optional<MisjudgedRead> find_misjudged_read(const Flow& flow, const Finding* error);

std::optional<DisputedStart> find_disputed_start(const Flow& flow);

}  // namespace rdmascope
