// One requester's PSN sequence on a connected QP: the requests of a flow, and the responses of its peer.
#pragma once

#include "engine/analysis/histogram.hpp"
#include "engine/analysis/rare.hpp"
#include "engine/analysis/stream/early_answers.hpp"
#include "engine/analysis/stream/fetches.hpp"
#include "engine/analysis/stream/msn_check.hpp"
#include "engine/analysis/stream/outstanding.hpp"
#include "engine/analysis/stream/recovery.hpp"
#include "engine/analysis/stream/resends.hpp"
#include "engine/analysis/stream/round_trip.hpp"
#include "engine/analysis/stream/working_keys.hpp"

namespace rdmascope {

/// From this many sends without an answer on, a request counts as unanswered.
inline constexpr std::uint32_t unanswered_sends = 3;

/// The request that a stream ended on, and what is known that may explain it.
struct Ending {
    Request request;
    std::uint32_t sends = 0;
    std::uint16_t depth = 0;                        ///< for a READ or atomic: how many were in flight, itself included
    bool follows_others = false;                    ///< the capture holds earlier PSNs
    std::optional<bool> key_worked;                 ///< nothing if there were too many keys to remember
    std::optional<std::uint32_t> largest_answered;  ///< payload; nothing if no request had an answer
};

class Stream {
public:
    /// What the stream needs to know of its flow.
    struct Context {
        Reporter& report;
        std::optional<PathMtu> mtu;              ///< the responder's
        bool hears_answers = false;              ///< the capture holds the other direction
        const Stretches* peers_waits = nullptr;  ///< for its own retries
        std::size_t room = Outstanding::limit;   ///< for requests; beyond it, a new one displaces the oldest
    };

    struct Passage {
        PsnSequence::Arrival arrival;
        Resends::Step step = Resends::Step::first_time;
        FrameNumber previous = 0;  ///< the last transmission of a resend, if it is remembered
        bool displaces_oldest = false;
    };

    void announce(const Agreement& agreed);

    /// How a request with this PSN would arrive.
    PsnSequence::Arrival arrival_of(Psn psn, std::optional<PathMtu> mtu);

    Passage on_request(Request request, const Context& context);
    void on_response(const Response& response, const Context& context);
    void finish(const Context& context);

    /// A packet that is taken for a mirror copy could also be a resend.
    void allow_for_unseen_retry(Time time) { recovery_.edit().allow_for_unseen_retry(time); }

    /// The capture has turned out to hold mirror copies, which explain retries that nothing else bears out.
    void dismiss_doubtful_retries();

    Suspicion suspect_nak(const Response& nak) const;

    /// Whether a READ was last sent again from this PSN on, which is not its first.
    bool has_resumed_read_at(Psn psn, std::optional<PathMtu> mtu) const;

    bool has_answered(Psn psn) const { return answered_ && *answered_ - psn >= 0; }
    bool has_heard_beyond(Psn psn) const { return heard_since_retry_ && *heard_since_retry_ - psn > 0; }
    bool is_all_answered() const { return answered_ && outstanding_.empty(); }

    /// The PSNs that the responder has acknowledged and the capture lacks.
    std::uint64_t psns_uncaptured() const;

    std::optional<Ending> unanswered() const;
    std::optional<Ending> refused() const;
    Ending ending_on(const Request& request, std::optional<PathMtu> mtu) const;

    /// Whether the retries keep passing the tap without the PSN that the responder needs first.
    bool retries_lack_their_start() const;

    /// Whether a NAK has asked for a retry that the agreed count does not allow, and none has come.
    bool has_run_out_of_retries() const { return recovery_->missed() && recovery_->retries().are_exhausted(*agreed_); }

    const Agreement& agreed() const { return *agreed_; }
    const PsnSequence& sequence() const { return sequence_; }
    const Outstanding& outstanding() const { return outstanding_; }
    const Resends& resends() const { return resends_; }
    const Recovery& recovery() const { return *recovery_; }
    const Moment& latest_response() const { return latest_response_; }
    const Moment& latest_progress() const { return latest_progress_; }
    std::optional<std::uint32_t> answered_msn() const { return answered_msn_; }
    const Histogram& latency() const { return latency_; }

    /// The last NAK, or start of a run of resends.
    FrameNumber latest_recovery() const { return std::max(latest_nak_, latest_retry_); }

private:
    Passage follow_old(Request& request, PsnSequence::Arrival arrival, const Context& context);
    void follow_new(Request& request, PsnSequence::Arrival arrival, const Context& context);
    void follow_retry(const Request& request, const Context& context);
    void check_first_psn(const Request& request, Reporter& report) const;
    void take(const Response& response, const Context& context);
    void check_against_request(const Response& response, const Context& context);
    void follow_nak(const Response& nak, const Context& context);
    void conclude(const Request& request, const Response& response, Time answer_drawn, Reporter& report);
    void measure(const Request& request, const Response& response, Reporter& report);
    Suspicion suspect_retry(Psn psn, const Context& context) const;

    Rare<Recovery> recovery_;
    Rare<Agreement> agreed_;
    PsnSequence sequence_;
    Rare<PsnSequence> fetched_;  ///< the responses with data since the latest retry
    Outstanding outstanding_;
    Resends resends_;
    Rare<Fetches> fetches_;
    Rare<EarlyAnswers> early_;
    MsnCheck msn_;
    Histogram latency_;
    RoundTrip round_trip_;

    Moment latest_progress_;
    Moment latest_response_;
    Time message_began_{};
    FrameNumber latest_nak_ = 0;
    FrameNumber latest_retry_ = 0;
    std::optional<Psn> answered_;  ///< the highest
    std::optional<Psn> heard_since_retry_;
    std::optional<std::uint32_t> answered_msn_;
    std::optional<std::uint32_t> largest_answered_;
    WorkingKeys working_keys_;
    Rare<std::optional<Ending>> stuck_;
    Rare<std::optional<Ending>> refused_;
    bool is_out_of_credits_ = false;
    bool has_retried_for_sure_ = false;
};

}  // namespace rdmascope
