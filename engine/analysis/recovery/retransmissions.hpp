// Tells a retransmission from a packet that merely passes the capture point out of order.
#pragma once

#include <utility>
#include <vector>

#include "engine/analysis/scoreboard/scoreboard.hpp"

namespace rdmascope {

namespace rules {
extern const Rule out_of_order;
}

/// One try of the requester to repair something. Under go-back-N it retransmits everything from one PSN on, and under
/// selective repeat one packet.
struct Retry {
    Moment began;
    RelativePsn first_psn = 0;
    bool began_in_gap = false;  ///< the capture lacks the earlier transmission of its first packet
    RelativePsn last_psn = INT64_MIN;
    std::uint32_t packets = 0;
    std::optional<Time> went_on_at;  ///< when a new request followed it
};

class Retransmissions {
public:
    enum class Kind : std::uint8_t { overtaken, starts_retry, continues_retry };

    /// For a request beyond the highest PSN so far.
    void on_new_request(Time time) {
        if (retry_end_) retry_.went_on_at = time;
        retry_end_.reset();
        overtaken_row_ = {};
    }

    /// For any other request, before the scoreboard keeps it. `is_asked_for` says that a NAK for its PSN awaits a
    /// retry.
    Kind add(const Request& request, Placement placement, bool is_asked_for, const Scoreboard& board,
             std::optional<PathMtu> mtu);

    /// This many packets have turned out to be no retransmissions.
    void retract(std::uint64_t packets) { count_ -= std::min(count_, packets); }

    /// The PSNs that seemed overtaken, and have turned out to be the start of the latest retry.
    std::vector<RelativePsn> take_mistaken() { return std::exchange(mistaken_, {}); }

    const Retry& latest_retry() const { return retry_; }
    FrameNumber latest_frame() const { return latest_frame_; }
    std::uint64_t count() const { return count_; }
    const Reordering& reordering() const { return reordering_; }

    /// Whether the latest request was a retransmission, and one with this PSN could follow it in the same retry.
    bool may_continue_with(RelativePsn psn, const Scoreboard& board) const {
        return retry_end_ && psn > board.latest_request();
    }

private:
    /// Late packets that have come one after another, with rising PSNs. If a repeated PSN follows them in the same
    /// way, they were the start of a retry, and the capture lacks their first transmissions.
    struct OvertakenRow {
        Retry as_retry;
        std::vector<RelativePsn> psns{};
        Reordering before;
    };

    bool continues_retry(const Request& request, bool is_asked_for, const Scoreboard& board) const;
    Kind classify(const Request& request, Placement placement, bool is_asked_for, const Scoreboard& board) const;

    Retry retry_;
    std::optional<RelativePsn> retry_end_;  ///< after the latest request, if that was a retransmission
    OvertakenRow overtaken_row_;
    std::vector<RelativePsn> mistaken_;
    Reordering reordering_;
    FrameNumber latest_frame_ = 0;
    Time latest_time_{};
    std::uint64_t count_ = 0;
};

/// The note for packets that were reordered without any harm. `packets` is "request" or "READ response".
Finding note_reordering(const Reordering& reordering, std::string_view packets);

}  // namespace rdmascope
