// Follows each NAK and retry of one requester until its cause is as clear as it will get.
#pragma once

#include "engine/analysis/stream/exchange.hpp"
#include "engine/analysis/stream/reporter.hpp"
#include "engine/analysis/stretches.hpp"

namespace rdmascope {

/// What the capture held about a PSN when it was asked for or sent again.
struct Suspicion {
    Cause cause = Cause::unknown;
    Moment sent;  ///< its last transmission, or as near to that as the capture shows
    Psn psn;
    Psn end;  ///< behind the highest PSN sent
    bool is_fetch = false;
    bool is_in_capture = false;  ///< `sent` is the packet itself
    bool follows_fetch = false;  ///< whose retry may have been lost before the tap
    bool is_implied_nak = false;
    bool is_made_good = false;  ///< the responder has acknowledged it already
    bool is_under_way = false;  ///< another retry has sent it again already
};

/// A requester that goes back to one PSN again and again.
struct Retries {
    Psn psn;
    std::uint32_t in_silence = 0;  ///< since the last response of any kind
    std::uint32_t answered = 0;    ///< although the answer had passed the tap
    std::uint32_t counted = 0;     ///< against the retry count
    std::uint32_t not_ready = 0;   ///< after RNR NAKs
    Moment due;                    ///< the NAK that has asked for another, if one has
    bool is_due_to_rnr = false;

    /// Whether that NAK found no retry left. A count of 7 may mean no limit.
    bool are_exhausted(const Agreement& agreed) const {
        const auto limit = is_due_to_rnr ? agreed.rnr_retry_count : agreed.retry_count;
        return due.frame != 0 && limit != most_retries && limit == (is_due_to_rnr ? not_ready : counted);
    }
};

class Recovery {
public:
    /// A sequence NAK or an RNR NAK.
    void on_nak(const Response& nak, const Suspicion& suspicion, Reporter& report);

    /// The requester has gone back. `request` is the packet that shows it. Time in `peers_waits` is lost already.
    void on_retry(const Request& request, const Moment& began, const Suspicion& suspicion, const Agreement& agreed,
                  const Stretches* peers_waits, Reporter& report);

    /// The packet that seemed to begin the retry for a NAK was only its overtaken original, if `request` repeats it.
    bool mistook_original_for_retry(const Request& request, Reporter& report);

    void on_resend(const Request& request);
    void on_response(const Response& response, bool is_progress, Duration round_trip, Reporter& report);

    /// With one direction captured, a new request is the only sign of progress.
    void on_new_request(bool hears_answers) {
        retries_.answered = 0;
        if (!hears_answers) retries_.in_silence = 0;
    }

    void allow_for_unseen_retry(Time time);
    void on_early_answer() { retries_.in_silence = 0; }

    /// Another sequence begins.
    void forget(Reporter& report);
    void finish(Reporter& report);

    /// The PSN of the oldest NAK that the requester has not reacted to yet.
    std::optional<Psn> asked_for() const;

    /// The PSN that was asked for or sent again, and has not been acknowledged since.
    std::optional<Psn> missed() const { return missed_; }
    bool is_retrying() const { return std::ranges::any_of(open_, &Incident::was_retried); }
    const Retries& retries() const { return retries_; }
    Setbacks setbacks() const;

    /// The times that led up to its retries.
    const Stretches& waits() const { return waits_; }

private:
    struct Incident : Suspicion {
        Moment at;                ///< the NAK, or else the resend
        Duration wait{};          ///< for the retry
        Duration time_lost{};     ///< the part of that in which the other direction was not waiting too
        std::uint32_t sends = 0;  ///< from the retry on, of PSNs that had been sent before
        std::uint32_t answers = 0;
        Psn first_answer;
        Psn latest_answer;
        Psn latest_resend;
        Syndrome syndrome{};
        bool is_nak = false;
        bool was_retried = false;
        bool was_nakked_again = false;
        bool went_back_again = false;
        bool is_muddled = false;  ///< its answers cannot be told from those to another retry
        bool is_echo = false;     ///< of the incident before it, and not counted again

        /// As far as the answers to its resends have shown.
        bool answers_were_lost() const { return cause == Cause::answer_lost_before_tap && !is_fetch; }

        /// Whether its timer ran out before any answer could have come. An implied NAK is no timer.
        bool was_premature(Duration round_trip) const {
            return cause == Cause::timeout && !is_nak && is_in_capture && !follows_fetch && wait >= tap_jitter &&
                   wait < round_trip - round_trip / 8;
        }

        /// A spurious retry delays nothing.
        Setback setback() const {
            return {cause, is_echo ? 0U : 1U, cause == Cause::spurious ? Duration{} : time_lost, at.frame,
                    is_implied_nak};
        }
    };

    void open(const Incident& incident, Reporter& report);
    void close(const Incident& incident, Reporter& report);
    static void revise(Incident& incident, Cause cause, Reporter& report);
    static void weigh(Incident& incident, const Response& response, bool is_latest, Reporter& report);
    void check_rnr_wait(const Incident& nak, const Request& request, const Moment& began, Reporter& report) const;
    void count_retry(const Incident& incident, const Request& request, const Agreement& agreed, Reporter& report);

    static constexpr std::size_t max_waits = 32;

    std::vector<Incident> open_;
    Stretches waits_{max_waits};
    Setbacks closed_;
    Retries retries_;
    std::optional<Cause> latest_cause_;  ///< of a retry
    Time latest_retry_ = Time::min();
    Time latest_loss_ = Time::min();
    std::optional<Psn> missed_;
};

}  // namespace rdmascope
