// Follows each NAK and retry of one requester as an episode, until its cause is as clear as it will get.
// loss_rules.cpp decides the causes; this file keeps the episodes that it decides about.
#pragma once

#include "engine/analysis/recovery/loss_rules.hpp"
#include "engine/analysis/recovery/retransmissions.hpp"
#include "engine/analysis/recovery/retry_counter.hpp"
#include "engine/analysis/recovery/style.hpp"
#include "engine/base/accrued_time.hpp"

namespace rdmascope {

namespace rules {
extern const Rule request_resent;
extern const Rule rnr_wait_short;
}  // namespace rules

class Recovery;

/// What the layers need to know of a requester's flow.
struct FlowContext {
    Reporter& report;
    std::optional<PathMtu> mtu;  ///< the responder's

    /// Of the other direction. Null if the capture does not hold that.
    const LazyBox<Recovery>* peer = nullptr;
};

/// A flow that never loses or reorders a packet has no use for this.
class Recovery {
public:
    /// For a request beyond the highest PSN so far.
    void on_new_request(const Request& request, const FlowContext& flow);

    /// For any other request, before the scoreboard keeps it. It marks the request as retransmitted or overtaken.
    Retransmissions::Kind on_earlier_request(Request& request, Placement placement, Scoreboard& board,
                                             const FlowContext& flow);

    /// For any response, after the scoreboard has taken it.
    void on_response(const Response& response, const Scoreboard& board, Reporter& report);

    /// For a response that the scoreboard holds back.
    void on_early_response() { retries_.in_silence = 0; }

    /// The QP has moved to its alternate path, where it has all its retries again.
    void on_migration() { retries_ = {retries_.psn}; }

    /// A packet that is taken for a mirror copy could also be a retransmission.
    void allow_for_unseen_retry(Time time);

    /// A request is left out as a mirror copy, although nothing proves that the capture holds any.
    void note_doubtful_copy(FrameNumber frame) { latest_doubtful_copy_ = frame; }

    /// The capture or the PSN sequence ends, so every cause is final.
    void finish(const Scoreboard& board, Reporter& report);

    /// What looked like retries were mirror copies.
    void dismiss_retries();

    /// Another PSN sequence begins.
    void restart(const Scoreboard& board, Reporter& report);

    /// The cause that a sequence NAK would get, before the scoreboard takes it.
    Cause cause_for(const Response& nak, const Scoreboard& board) const { return episode_for(nak, board).cause; }

    /// Whether there is a NAK, or a retry that cannot be a mirror copy.
    bool is_certain() const { return latest_nak_ != 0 || has_certain_retry_; }
    bool awaits_retry() const { return find_awaiting_retry(std::nullopt) != open_.end(); }
    bool is_retrying() const;

    /// Whether a PSN that was asked for or retransmitted is still not acknowledged.
    bool has_unrepaired_loss() const { return unrepaired_.has_value(); }

    FrameNumber latest_nak() const { return latest_nak_; }
    FrameNumber latest_retry() const { return latest_retry_; }
    FrameNumber latest_nak_or_retry() const { return std::max(latest_nak_, latest_retry_); }
    const Retransmissions& retransmissions() const { return retransmissions_; }
    const RetryCounter& retries() const { return retries_; }
    RetransmitCosts costs() const;

    /// The style that most episodes have shown. `may_lack_packets` says that the capture has drops.
    std::optional<RecoveryStyle> style(bool may_lack_packets) const;

    /// The times that led up to its retries.
    const AccruedTime& waits() const { return waits_; }

private:
    using Episodes = std::vector<RecoveryEpisode>;

    Episodes::const_iterator find_awaiting_retry(std::optional<RelativePsn> psn) const;
    RecoveryEpisode* latest_about(RelativePsn psn);
    RecoveryEpisode episode_for(const Response& nak, const Scoreboard& board) const;
    void on_nak(const Response& nak, const Scoreboard& board, Reporter& report);
    void on_retry(const Request& request, Scoreboard& board, const FlowContext& flow);
    RecoveryEpisode& open_without_nak(const LossEvidence& evidence, const Request& request, const Scoreboard& board,
                                      Reporter& report);
    void count_retransmission(const Request& request, Retransmissions::Kind kind);
    void check_rnr_wait(const RecoveryEpisode& episode, const Request& request, Reporter& report) const;
    void revise_causes(const Response& response, Duration round_trip, Reporter& report);
    RecoveryEpisode& open(RecoveryEpisode episode, const Scoreboard& board, Reporter& report);
    void close_ended(Time now, const Scoreboard& board, Reporter& report);
    void close(const RecoveryEpisode& episode, const Scoreboard& board, Reporter& report);

    Retransmissions retransmissions_;
    Episodes open_;
    std::optional<RecoveryEpisode> latest_closed_;
    RetransmitCosts closed_;
    RetryCounter retries_;
    AccruedTime waits_{limits::retry_waits.max};
    std::array<std::uint64_t, 2> styles_{};  ///< how many episodes have shown each
    std::optional<RelativePsn> unrepaired_;
    FrameNumber latest_nak_ = 0;
    FrameNumber latest_retry_ = 0;
    FrameNumber latest_doubtful_copy_ = 0;
    Time latest_retry_began_ = Time::min();
    Time latest_loss_ = Time::min();
    bool has_certain_retry_ = false;
};

}  // namespace rdmascope
