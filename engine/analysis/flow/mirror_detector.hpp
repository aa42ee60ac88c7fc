// Tells a frame that the capture holds twice from one that was sent twice.
#pragma once

#include <unordered_map>

#include "engine/analysis/flow/connection_table.hpp"
#include "engine/analysis/flow/recent_frames.hpp"

namespace rdmascope {

namespace rules {
extern const Rule mirror_copy;
}

/// A packet with the bytes of a recent frame is a mirror copy if its sender cannot have repeated them: its hop limit
/// differs, or the sender numbers its packets. Otherwise it is one if it comes too soon for a timeout, unless a
/// recovery since would make its sender repeat it. A NAK or a retry shows one. A mere hint counts only while the
/// capture has held no copy beyond doubt.
class MirrorDetector {
public:
    explicit MirrorDetector(ConnectionTable& table) : table_{table} {}

    struct Judgement {
        FrameNumber same_as = 0;  ///< the recent frame, if this is or may be its copy
        bool is_copy = false;
        bool is_beyond_limit = false;  ///< it may be the copy of a frame that is forgotten
    };

    Judgement judge(const Observed& on);
    bool has_seen_copies() const { return has_seen_copies_; }

private:
    using Entry = RecentFrames::Entry;
    enum class Odds : std::uint8_t { sent_again, in_doubt, copy, certain_copy };

    /// The CM messages from one host to another, which have no flow.
    struct CmRoute {
        IpIdTracker ip_ids;
        std::optional<Duration> timeout;  ///< the shorter of those in the latest REQ, either way
    };

    bool is_new_for_sure(const Packet& packet);
    Judgement compare_with_recent(const Observed& on);
    bool may_copy_forgotten_frame(const Observed& on);
    Odds weigh(const Observed& on, const Entry& original);
    Odds weigh_reliable(const Observed& on, const Entry& original, Flow& requester, Odds by_ip_id) const;
    Odds weigh_cm(const Observed& on, const Entry& original);
    Odds weigh_ip_ids(const Observed& on, const Entry& original, const IpIdTracker& ip_ids) const;
    Entry* find_at_usual_lag(const Observed& on);
    void follow_cm(const Packet& packet);

    ConnectionTable& table_;
    RecentFrames recent_;
    std::unordered_map<std::uint64_t, CmRoute> cm_routes_;
    std::optional<Duration> usual_lag_;  ///< of the latest certain copy, if that came late
    bool has_seen_copies_ = false;
};

}  // namespace rdmascope
