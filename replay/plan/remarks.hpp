// What the planner tells the user: how the plan differs from the trace, or why the trace cannot be replayed.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "engine/base/errors.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope::replay {

struct Remark {
    std::string_view text;  ///< static
    FrameNumber frame = 0;  ///< the first that it applies to, if it applies to frames
    std::uint64_t count = 0;
};

inline constexpr std::string_view zeros_for_cut_payload = "filled with zeros: payload that the capture cut off";

/// Remarks with the same text are counted as one.
class Remarks {
public:
    void add(std::string_view text, FrameNumber frame = 0, std::uint64_t count = 1) {
        auto known = std::ranges::find(remarks_, text, &Remark::text);
        if (known == remarks_.end()) known = remarks_.insert(known, {text, frame});
        known->frame = std::min(known->frame, frame);
        known->count += count;
    }

    const std::vector<Remark>& all() const { return remarks_; }

private:
    std::vector<Remark> remarks_;
};

[[noreturn]] inline void refuse(FrameNumber frame, std::string_view why) {
    throw InputError{fmt::format("cannot replay frame {}: {}", frame, why)};
}

[[noreturn]] inline void refuse_malformed(FrameNumber peers_frame) {
    refuse(peers_frame,
           "it is malformed, and the target cannot be made to send a malformed packet; use --as to play its sender");
}

}  // namespace rdmascope::replay
