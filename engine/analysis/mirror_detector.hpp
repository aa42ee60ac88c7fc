// Tells a frame that the capture holds twice from one that was sent twice.
#pragma once

#include "engine/analysis/connection_table.hpp"
#include "engine/analysis/recent_frames.hpp"

namespace rdmascope {

/// A packet with the bytes of a recent frame is a mirror copy, unless a recovery since would make its sender repeat it.
/// A NAK or a retry shows one. A mere hint counts only while the capture has held no copy beyond doubt.
class MirrorDetector {
public:
    explicit MirrorDetector(ConnectionTable& table) : table_{table} {}

    struct Judgement {
        FrameNumber same_as = 0;  ///< the recent frame, if there is one
        bool is_copy = false;
    };

    Judgement judge(const Observed& on);
    bool has_seen_copies() const { return has_seen_copies_; }

private:
    bool is_copy(const Observed& on, FrameNumber original);

    ConnectionTable& table_;
    RecentFrames recent_;
    bool has_seen_copies_ = false;
};

}  // namespace rdmascope
