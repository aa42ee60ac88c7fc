#include "engine/analysis/stream/recovery.hpp"

#include <utility>

#include "engine/analysis/rules/recovery_rules.hpp"

namespace rdmascope {
namespace {

/// Beyond this the oldest incident keeps the cause that it has.
constexpr std::size_t max_open = 16;

}  // namespace

void Recovery::on_nak(const Response& nak, const Suspicion& suspicion, Reporter& report) {
    const auto earlier = std::ranges::find(open_.rbegin(), open_.rend(), nak.psn, &Incident::psn);
    const bool is_known = earlier != open_.rend() && earlier->is_nak;
    if (nak.follows_rnr_nak) {
        if (is_known) earlier->was_nakked_again = true;
        report.note(rules::Quirk::nak_after_rnr_nak, nak);
        return;
    }
    if (nak.answer() == Answer::rnr_nak && is_known && !earlier->was_retried &&
        earlier->cause == Cause::receiver_not_ready)
        return;

    const bool repeats_nak =
        nak.answer() == Answer::sequence_nak && is_known && earlier->cause != Cause::receiver_not_ready;
    if (repeats_nak && !earlier->was_nakked_again && !nak.may_be_copy)
        report.raise(
            make_finding(rules::nak_repeated, nak, {.place = nak.place_of_psn(), .related = earlier->at.frame}));

    Incident incident{suspicion, nak.moment()};
    incident.syndrome = nak.syndrome;
    incident.is_nak = true;
    incident.was_nakked_again = repeats_nak;
    if (repeats_nak && !earlier->was_retried) incident.cause = earlier->cause;
    // The responder has dropped the packets that overtook another.
    const auto was_overtaken_by_it = [&](const Incident& it) {
        return it.cause == Cause::reordered && nak.psn - it.psn > 0;
    };
    if (incident.cause == Cause::lost_after_tap && std::ranges::any_of(open_, was_overtaken_by_it))
        incident.cause = Cause::reordered;
    if (!suspicion.is_made_good) missed_ = nak.psn;
    retries_.due = nak.moment();
    retries_.is_due_to_rnr = nak.answer() == Answer::rnr_nak;
    open(incident, report);
}

void Recovery::on_retry(const Request& request, const Moment& began, const Suspicion& suspicion,
                        const Agreement& agreed, const Stretches* peers_waits, Reporter& report) {
    auto incident = std::ranges::find(open_, false, &Incident::was_retried);
    if (incident == open_.end()) {
        const bool is_muddled = !open_.empty() &&
                                (open_.back().is_nak || open_.back().is_fetch || open_.back().is_muddled) &&
                                began.time - latest_retry_ < tap_jitter;
        Incident opened{suspicion, request.moment()};
        opened.is_muddled = is_muddled;
        // The ACKs for a run's duplicates come ahead of its fetches' answers, and imply that those were lost.
        opened.is_echo = suspicion.is_fetch && suspicion.cause == Cause::answer_lost_after_tap && latest_cause_ &&
                         latest_cause_ != Cause::receiver_not_ready && suspicion.sent.time >= latest_retry_ &&
                         began.time - latest_retry_ < tap_jitter;
        if (opened.is_echo) opened.cause = latest_cause_.value_or(suspicion.cause);
        open(opened, report);
        incident = std::prev(open_.end());
        const bool lacks_data = suspicion.is_fetch && suspicion.cause != Cause::answer_lost_after_tap;
        if (!suspicion.is_made_good || lacks_data) missed_ = suspicion.psn;
        if (began.time - suspicion.sent.time >= tap_jitter) report.stalled(suspicion.sent, began.time);
    }
    incident->was_retried = true;
    incident->end = suspicion.end;
    incident->wait = std::max(began.time - std::max(incident->sent.time, latest_retry_), Duration{});
    const Time from = began.time - incident->wait;
    incident->time_lost =
        incident->wait - (peers_waits != nullptr ? peers_waits->within(from, began.time) : Duration{});
    waits_.add(from, incident->wait);

    const bool is_plain = suspicion.is_in_capture && !suspicion.is_made_good && !suspicion.follows_fetch;
    if (incident->cause == Cause::receiver_not_ready && is_plain) check_rnr_wait(*incident, request, began, report);
    latest_retry_ = began.time;
    latest_cause_ = incident->cause;
    if (retries_.psn != suspicion.psn) retries_ = {suspicion.psn};
    count_retry(*incident, request, agreed, report);
}

void Recovery::check_rnr_wait(const Incident& nak, const Request& request, const Moment& began,
                              Reporter& report) const {
    const Duration due = rnr_wait(nak.syndrome);
    const Duration waited = began.time - nak.at.time;
    // A retry for another reason may have been on its way when the NAK passed the tap.
    const bool may_have_crossed =
        request.psn != nak.psn || latest_loss_ > nak.sent.time - due || latest_retry_ > began.time - tap_jitter;
    if (may_have_crossed || waited + std::min(tap_jitter, due / 2) >= due - due / 16) return;
    Finding finding =
        make_finding(rules::rnr_wait_short, request,
                     {.seen = std::max(waited, Duration{}).count(), .expected = due.count(), .related = nak.at.frame});
    // A tap that repeats frames may also have dropped the NAK that this retry is for.
    const bool is_doubtful = request.may_be_copy || request.follows_copies || due - waited < tap_jitter;
    if (nak.was_nakked_again || is_doubtful) finding.severity = Severity::note;
    report.raise_if_paired_for_sure(finding);
}

void Recovery::count_retry(const Incident& incident, const Request& request, const Agreement& agreed,
                           Reporter& report) {
    retries_.due = {};
    ++retries_.in_silence;
    if (incident.cause == Cause::answer_lost_after_tap) ++retries_.answered;
    const auto raise = [&](std::string_view subject, std::uint32_t seen) {
        report.raise(make_finding(rules::retry_count, request,
                                  {.seen = seen, .expected = seen - 1, .subject = subject, .related = agreed.frame}));
    };
    if (incident.cause == Cause::receiver_not_ready) {
        retries_.counted = 0;
        const std::uint8_t limit = agreed.rnr_retry_count.value_or(most_retries);
        if (retries_.not_ready++ == limit && limit != most_retries) raise("RNR retry count", retries_.not_ready);
        return;
    }
    // Adapters that retry ahead of the agreed timeout do not count that. Without the answers, progress cannot be seen.
    const bool is_early = !incident.is_nak && agreed.ack_timeout && incident.wait < timeout_of(*agreed.ack_timeout) / 2;
    if (is_early || incident.cause == Cause::unknown) return;
    const std::uint8_t limit = agreed.retry_count.value_or(most_retries);
    if (retries_.counted++ != limit) return;
    if (limit == most_retries) {
        report.note(rules::Quirk::endless_retries, request);
    } else {
        raise("retry count", retries_.counted);
    }
}

bool Recovery::mistook_original_for_retry(const Request& request, Reporter& report) {
    const auto incident = std::ranges::find(open_.rbegin(), open_.rend(), request.psn, &Incident::psn);
    if (incident == open_.rend() || !incident->is_nak || incident->cause != Cause::lost_before_tap ||
        incident->sends != 1 || request.time - latest_retry_ >= shortest_usual_timeout)
        return false;
    revise(*incident, Cause::reordered, report);
    return true;
}

void Recovery::allow_for_unseen_retry(Time time) {
    latest_loss_ = time;
    for (Incident& incident : open_) incident.is_muddled = true;
}

void Recovery::on_resend(const Request& request) {
    for (Incident& incident : open_) {
        const bool counts =
            incident.is_fetch && !incident.is_nak ? request.psn == incident.psn : incident.end - request.psn > 0;
        incident.is_under_way |= request.psn == incident.psn;
        if (!incident.was_retried || !counts) continue;
        incident.went_back_again |= incident.sends++ > 0 && request.psn - incident.latest_resend <= 0;
        incident.latest_resend = request.psn;
    }
}

void Recovery::on_response(const Response& response, bool is_progress, Duration round_trip, Reporter& report) {
    retries_.in_silence = 0;
    if (is_progress) retries_ = {retries_.psn};
    const Psn through = response.last_acknowledged();
    for (Incident& incident : open_) {
        if (response.frame <= incident.at.frame) continue;
        weigh(incident, response, &incident == &open_.back(), report);
        if (through - incident.psn >= 0 && incident.was_premature(round_trip))
            revise(incident, Cause::spurious, report);
    }

    // Responses that were on their way do not make good a fetch's missing one.
    const auto cause = std::ranges::find(open_.rbegin(), open_.rend(), missed_, &Incident::psn);
    const bool skips_fetch =
        cause != open_.rend() && cause->is_fetch && through != cause->psn && cause->end - through > 0;
    if (missed_ && through - *missed_ >= 0 && !skips_fetch) missed_.reset();

    // Answers come in order, so none to a repeat can follow the answer to a newer request.
    std::erase_if(open_, [&](const Incident& incident) {
        const bool is_over = through - incident.end >= 0 && response.frame > incident.at.frame;
        if (is_over) close(incident, report);
        return is_over;
    });
}

void Recovery::weigh(Incident& incident, const Response& response, bool is_latest, Reporter& report) {
    // The other direction is in the capture after all.
    if (incident.cause == Cause::unknown && !incident.is_nak) revise(incident, Cause::timeout, report);
    const Psn through = response.last_acknowledged();
    if (through - incident.psn < 0) return;
    if (incident.is_nak) {
        const bool arrived_after_all =
            !incident.was_retried && incident.cause == Cause::lost_after_tap && !incident.is_under_way;
        if (arrived_after_all) revise(incident, Cause::reordered, report);
        return;
    }
    const bool counts = incident.is_fetch
                            ? response.psn == incident.psn
                            : response.operation() == Operation::acknowledge && incident.end - through > 0;
    if (!counts || response.answer() != Answer::ack || incident.cause == Cause::spurious || incident.is_muddled) return;

    if (incident.answers++ == 0) incident.first_answer = through;
    const bool is_duplicate = is_latest && incident.answers > 1 && through == incident.latest_answer;
    incident.latest_answer = through;
    if (incident.cause != Cause::timeout && !incident.answers_were_lost()) return;

    // A packet draws one answer at most, and a duplicate draws the newest PSN that has arrived.
    const bool originals_were_answered =
        incident.answers > incident.sends ||
        (is_duplicate && !incident.went_back_again && through != incident.first_answer);
    if (originals_were_answered) {
        revise(incident, Cause::spurious, report);
    } else if (is_duplicate && incident.answers == incident.sends) {
        revise(incident, Cause::answer_lost_before_tap, report);
    }
}

void Recovery::revise(Incident& incident, Cause cause, Reporter& report) {
    incident.cause = cause;
    report.explain(incident.at.frame, cause, false);
}

void Recovery::open(const Incident& incident, Reporter& report) {
    if (open_.size() == max_open) {
        close(open_.front(), report);
        open_.erase(open_.begin());
    }
    open_.push_back(incident);
    if (incident.cause != Cause::receiver_not_ready) latest_loss_ = incident.at.time;
    report.explain(incident.at.frame, incident.cause, false);
}

void Recovery::close(const Incident& incident, Reporter& report) {
    report.explain(incident.at.frame, incident.cause, true);
    closed_.add(incident.setback());
}

void Recovery::forget(Reporter& report) {
    finish(report);
    missed_.reset();
    retries_ = {};
}

void Recovery::finish(Reporter& report) {
    for (const Incident& incident : std::exchange(open_, {})) close(incident, report);
}

std::optional<Psn> Recovery::asked_for() const {
    const auto found = std::ranges::find(open_, false, &Incident::was_retried);
    return found != open_.end() ? std::optional{found->psn} : std::nullopt;
}

Setbacks Recovery::setbacks() const {
    Setbacks all = closed_;
    for (const Incident& incident : open_) all.add(incident.setback());
    return all;
}

}  // namespace rdmascope
