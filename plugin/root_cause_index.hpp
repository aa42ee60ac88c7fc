// Finds the root causes that a frame takes part in. Nothing here calls Wireshark.
#pragma once

#include <unordered_map>

#include "engine/analysis/events/root_cause.hpp"

namespace rdmascope::plugin {

/// A root cause, with texts that are safe to print.
struct ShownRootCause : RootCause {
    std::uint32_t place = 0;      ///< in the ranking, from 0
    std::string culprit_address;  ///< empty if it has no culprit

    bool has_evidence_in(FrameNumber frame) const { return std::ranges::find(frames, frame) != frames.end(); }
};

struct RootCauseOnFrame {
    const ShownRootCause* cause = nullptr;
    bool is_evidence = false;  ///< otherwise the frame only belongs to one of its connections
};

class RootCauseIndex {
public:
    RootCauseIndex() = default;
    explicit RootCauseIndex(std::vector<RootCause> ranked);

    /// The most damaging first.
    const std::vector<ShownRootCause>& all() const { return causes_; }

    /// In the same order.
    std::vector<RootCauseOnFrame> on(FrameNumber frame, std::optional<ConnectionId> connection) const;

private:
    std::vector<ShownRootCause> causes_;

    // These hold places in the ranking.
    std::unordered_multimap<FrameNumber, std::uint32_t> by_frame_;
    std::unordered_multimap<ConnectionId, std::uint32_t> by_connection_;
};

}  // namespace rdmascope::plugin
