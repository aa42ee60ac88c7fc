#include "engine/analysis/stream/stream.hpp"

#include "engine/analysis/rules/recovery_rules.hpp"
#include "engine/analysis/rules/response_rules.hpp"

namespace rdmascope {
namespace {

using Arrival = PsnSequence::Arrival;
using Step = Resends::Step;
using namespace std::chrono_literals;

/// A later request's ACK stands in for a coalesced one only this soon. After that, the capture may have lost it.
constexpr Duration max_coalescing = 1ms;

/// An answer this slow, and this many times slower than the fastest, is a stall.
constexpr Duration min_stall = 10ms;
constexpr int stall_factor = 50;

/// The capture may have lost so many packets from the start of a connection.
constexpr std::int32_t max_lost_at_start = 1 << 16;

/// With starting PSNs this close, such a loss may land on the other direction's by chance.
constexpr std::int32_t max_chance_mix_up = 64;

}  // namespace

void Stream::announce(const Agreement& agreed) {
    agreed_.edit() = agreed;
    if (!agreed.first_psn || sequence_.psns_seen() > 0) return;
    sequence_.announce(*agreed.first_psn);
    msn_.expect_start();
}

Arrival Stream::arrival_of(Psn psn, std::optional<PathMtu> mtu) {
    sequence_.settle(mtu);
    return sequence_.arrival_of(psn);
}

Stream::Passage Stream::on_request(Request request, const Context& context) {
    const bool is_reliable = info(request.opcode).is_reliable();
    if (is_reliable && sequence_.psns_seen() == 0) check_first_psn(request, context.report);
    Passage passage{sequence_.add(request.psn, request.is_read() ? request.length : 0, context.mtu)};
    if (!is_reliable) return passage;
    if (passage.arrival == Arrival::late || passage.arrival == Arrival::repeat) {
        passage = follow_old(request, passage.arrival, context);
    } else {
        resends_.add_new(request.psn);
        follow_new(request, passage.arrival, context);
    }

    outstanding_.add(request);
    passage.displaces_oldest = outstanding_.size() > context.room;
    if (passage.displaces_oldest) outstanding_.pop();
    if (EarlyAnswers* early = early_.if_edited()) {
        while (const auto answer = early->take_before(sequence_.next())) take(*answer, context);
    }
    return passage;
}

/// The request lies behind the highest PSN so far.
[[gnu::noinline]] Stream::Passage Stream::follow_old(Request& request, Arrival arrival, const Context& context) {
    Reporter& report = context.report;
    const Fetch* fetch = fetches_->find(request.psn, context.mtu);
    if (fetch != nullptr) arrival = Arrival::repeat;

    const Request* earlier = arrival == Arrival::repeat ? outstanding_.find(request.psn) : nullptr;
    FrameNumber previous = earlier != nullptr ? earlier->frame : 0;
    if (fetch != nullptr) previous = fetch->latest_sent.frame;
    const bool is_behind = resends_.is_behind(request.psn);
    Step step = resends_.add_old(request, arrival, previous, recovery_->asked_for());
    const bool was_mistaken = step == Step::starts_run && arrival == Arrival::repeat &&
                              recovery_.edit().mistook_original_for_retry(request, report);
    if (was_mistaken) {
        resends_.retract(1);
        step = Step::continues_run;
    }
    if (step == Step::starts_run) follow_retry(request, context);
    request.is_resend = step == Step::starts_run || step == Step::continues_run;
    request.was_overtaken = step == Step::overtaken || (step == Step::continues_run && is_behind && !was_mistaken);
    if (request.is_resend) recovery_.edit().on_resend(request);

    if (arrival != Arrival::repeat) {
        follow_new(request, arrival, context);
    } else {
        if (Fetches* fetches = fetches_.if_edited()) fetches->repeat(request, context.mtu, report);
        request.was_answered = earlier == nullptr || earlier->was_answered;
        if (earlier != nullptr) {
            request.first_sent = earlier->first_sent;
            request.message_began = earlier->message_began;
            request.messages = earlier->messages;
            request.plain_writes = earlier->plain_writes;
        }
    }
    return {arrival, step, previous};
}

void Stream::check_first_psn(const Request& request, Reporter& report) const {
    if (!agreed_->first_psn || request.damaged) return;
    const std::int32_t ahead = request.psn - *agreed_->first_psn;
    const bool is_mixed_up = ahead != 0 && request.psn == agreed_->opposite_first_psn;
    if (ahead >= 0 && ahead <= (is_mixed_up ? max_chance_mix_up : max_lost_at_start)) return;
    report.raise(make_finding(rules::first_psn, request,
                              {.seen = request.psn.value(),
                               .expected = agreed_->first_psn->value(),
                               .subject = is_mixed_up ? " It is the starting PSN of the other direction." : "",
                               .related = agreed_->frame}));
}

void Stream::follow_new(Request& request, Arrival arrival, const Context& context) {
    const OpcodeInfo& opcode = info(request.opcode);
    if (arrival == Arrival::restart) {
        outstanding_.clear();
        if (Recovery* recovery = recovery_.if_edited()) recovery->forget(context.report);
        fetches_ = {};
        early_ = {};
        answered_.reset();
    }
    if (arrival != Arrival::late) {
        if (opcode.starts_message() || arrival != Arrival::next) message_began_ = request.time;
        request.message_began = message_began_;
        msn_.count(request, arrival == Arrival::next, context.report);
        if (Recovery* recovery = recovery_.if_edited()) recovery->on_new_request(context.hears_answers);
        if (is_out_of_credits_ && opcode.takes_receive() && outstanding_.empty())
            context.report.note(rules::Quirk::sends_without_credits, request);
    }
    if (request.is_fetch()) fetches_.edit().add(request, answered_, context.mtu, *agreed_);
}

void Stream::follow_retry(const Request& request, const Context& context) {
    Reporter& report = context.report;
    const Psn psn = resends_.run_psn();
    const Suspicion suspicion = suspect_retry(psn, context);
    const Request* earlier = outstanding_.find(psn);
    if (earlier != nullptr && earlier->damaged) report.settle(earlier->frame, Evidence::dropped);
    latest_retry_ = request.frame;
    has_retried_for_sure_ |= !request.may_be_copy;
    fetched_ = {};
    heard_since_retry_.reset();

    if (!recovery_->asked_for()) {
        Finding finding = make_finding(rules::request_resent, request,
                                       {.place = request.place_of_psn(),
                                        .seen = psn.value(),
                                        .expected = sequence_.next().value(),
                                        .related = suspicion.is_in_capture ? suspicion.sent.frame : 0});
        finding.cause = suspicion.cause;
        if (request.may_be_copy) finding.severity = Severity::note;
        report.raise(finding);
    }
    recovery_.edit().on_retry(request, resends_.run_began(), suspicion, *agreed_, context.peers_waits, report);
    if (recovery_->retries().in_silence == 1) {
        Ending ending = ending_on(earlier != nullptr ? *earlier : request, context.mtu);
        ending.sends = earlier != nullptr && !resends_.run_began_in_gap() ? 1 : 0;
        stuck_.edit() = ending;
    }
    const bool starts_past_agreed = agreed_->first_psn && !has_answered(*agreed_->first_psn) && latest_nak_ != 0 &&
                                    sequence_.lacks(*agreed_->first_psn) && info(request.opcode).starts_message();
    if (starts_past_agreed && recovery_->retries().counted == 2 && outstanding_.oldest().psn == psn) {
        report.raise(
            make_finding(rules::first_psn, request,
                         {.seen = psn.value(), .expected = agreed_->first_psn->value(), .related = agreed_->frame}));
    }
}

Suspicion Stream::suspect_retry(Psn psn, const Context& context) const {
    Suspicion suspicion{.cause = Cause::timeout,
                        .sent = latest_progress_,
                        .psn = psn,
                        .end = sequence_.next(),
                        .is_made_good = has_answered(psn)};
    const Request* request = outstanding_.find(psn);
    if (const Fetch* fetch = fetches_->find(psn, context.mtu)) {
        suspicion.sent = fetch->latest_sent;
        suspicion.is_fetch = suspicion.is_in_capture = true;
    } else if (request != nullptr) {
        suspicion.sent = request->moment();
        suspicion.is_in_capture = true;
    }
    if (resends_.run_began_in_gap()) {
        // The packet behind the gap shows when the lost one was sent.
        const auto later = std::ranges::find_if(outstanding_.all(), [&](const Request& it) {
            return it.psn - psn > 0 && it.frame < resends_.run_began().frame;
        });
        suspicion.sent = later != outstanding_.all().end() ? later->moment() : resends_.run_began();
        suspicion.cause = Cause::lost_before_tap;
        suspicion.is_in_capture = false;
    } else if (request != nullptr && (request->damaged || request->is_malformed)) {
        suspicion.cause = Cause::damaged;
    } else if (!context.hears_answers) {
        suspicion.cause = Cause::unknown;
    } else if (suspicion.is_fetch ? fetched_->is_started() && !fetched_->lacks(psn) : has_answered(psn)) {
        suspicion.cause = Cause::answer_lost_after_tap;
    } else if (suspicion.is_fetch && heard_since_retry_ && *heard_since_retry_ - psn >= 0) {
        suspicion.cause = Cause::answer_lost_before_tap;
    } else if (!suspicion.is_fetch && !outstanding_.empty() &&
               std::ranges::none_of(outstanding_.all(), &Request::draws_answer)) {
        // The requester waits for an answer, so it has sent a packet that asks for one.
        suspicion.cause =
            info(outstanding_.all().back().opcode).ends_message() ? Cause::timeout : Cause::lost_before_tap;
    }
    suspicion.follows_fetch = fetches_->find(psn - 1, context.mtu) != nullptr;
    suspicion.is_implied_nak = suspicion.is_fetch && has_heard_beyond(psn);
    if (suspicion.sent.frame == 0) suspicion.sent = resends_.run_began();
    return suspicion;
}

Suspicion Stream::suspect_nak(const Response& nak) const {
    Suspicion suspicion{.cause = Cause::lost_before_tap,
                        .sent = nak.moment(),
                        .psn = nak.psn,
                        .end = sequence_.next(),
                        .is_made_good = has_answered(nak.psn)};
    const Request* from = outstanding_.find_from(nak.psn);
    const Request* request = from != nullptr && from->psn == nak.psn ? from : nullptr;
    if (from != nullptr && from->frame < nak.frame) suspicion.sent = from->moment();
    suspicion.is_fetch = request != nullptr && request->is_fetch();

    suspicion.is_under_way = request != nullptr && request->is_resend;
    // Sooner than a round trip, the NAK is about the run before.
    const bool was_missing =
        suspicion.is_under_way && !request->was_resent() && nak.time - request->time < latency_.least();

    if (nak.answer() == Answer::rnr_nak) {
        suspicion.cause = Cause::receiver_not_ready;
    } else if (suspicion.is_made_good || (request != nullptr && request->was_overtaken)) {
        suspicion.cause = Cause::reordered;
    } else if (request != nullptr && request->first_sent.frame < nak.frame && !was_missing &&
               !resends_.has_skipped(nak.psn, request->frame)) {
        suspicion.cause = request->damaged || request->is_malformed ? Cause::damaged : Cause::lost_after_tap;
    } else if (sequence_.psns_seen() == 0) {
        suspicion.cause = Cause::unknown;
    }
    return suspicion;
}

void Stream::on_response(const Response& response, const Context& context) {
    if (response.answer() == Answer::reserved) return;
    if (response.operation() != Operation::acknowledge) fetched_.edit().add(response.psn, 0, std::nullopt);
    sequence_.settle(context.mtu);
    // A READ that was sent before the MTU was known may have been given too few PSNs.
    if (response.operation() == Operation::read_response && sequence_.arrival_of(response.psn) == Arrival::late &&
        fetches_->find(response.psn, context.mtu) != nullptr)
        sequence_.add(response.psn, 0, context.mtu);
    const bool is_early =
        response.answer() == Answer::ack && (!sequence_.is_started() || sequence_.is_beyond(response.psn));
    if (!is_early) {
        take(response, context);
        return;
    }
    if (Recovery* recovery = recovery_.if_edited()) recovery->on_early_answer();
    early_.edit().add(response);
    if (const auto oldest = early_.edit().take_surplus()) take(*oldest, context);
}

void Stream::take(const Response& response, const Context& context) {
    Reporter& report = context.report;
    const Psn through = response.last_acknowledged();
    const bool is_progress = !has_answered(through);
    if (is_progress || response.answer() != Answer::ack) check_against_request(response, context);
    if (response.operation() != Operation::acknowledge) {
        if (const Fetch* completed = fetches_.edit().on_response(response, context.mtu, *agreed_, report))
            measure(completed->request, response, report);
    }

    const Request* own = outstanding_.find(response.psn);
    if (own != nullptr) round_trip_.add(*own, response);
    const Time drawn = own != nullptr ? own->time : response.time;
    for (; !outstanding_.empty() && through - outstanding_.oldest().psn >= 0; outstanding_.pop())
        conclude(outstanding_.oldest(), response, drawn, report);
    sequence_.witness(through);
    heard_since_retry_ = through;
    latest_response_ = response.moment();
    if (is_progress) {
        answered_ = through;
        latest_progress_ = response.moment();
        if (response.msn) answered_msn_ = response.msn;
    }
    if (response.msn && response.answer() == Answer::ack) is_out_of_credits_ = grants_no_credits(response.syndrome);
    if (Recovery* recovery = recovery_.if_edited())
        recovery->on_response(response, is_progress, round_trip_.least(), report);
    if (response.answer() != Answer::ack) follow_nak(response, context);
}

/// For the first response with its PSN.
void Stream::check_against_request(const Response& response, const Context& context) {
    const Request* request = outstanding_.find(response.psn);
    if (request == nullptr || request->was_answered || request->frame > response.frame) return;
    if (response.operation() != Operation::acknowledge && response.operation() != request->completed_by() &&
        !request->is_malformed && !request->damaged) {
        context.report.raise_if_paired_for_sure(make_finding(rules::response_opcode, response,
                                                             {.place = Bth::opcode.within(response.bth_at),
                                                              .seen = raw(response.opcode),
                                                              .subject = to_string(info(request->opcode).operation),
                                                              .related = request->frame}));
    }
    if (!early_->empty()) early_.edit().weigh(*request, response, context.report);
    // After a resend, the MSN may count requests that only the first run showed.
    if (!request->was_resent() && !has_answered(response.psn))
        msn_.check(*request, response, latest_recovery() != 0 || request->follows_copies, context.report);
}

[[gnu::noinline]] void Stream::follow_nak(const Response& nak, const Context& context) {
    Reporter& report = context.report;
    latest_nak_ = std::max(latest_nak_, nak.frame);
    if (nak.answer() != Answer::fatal_nak) recovery_.edit().on_nak(nak, suspect_nak(nak), report);

    const Request* request = outstanding_.find(nak.psn);
    if (request == nullptr) return;
    if (nak.answer() == Answer::fatal_nak && !*refused_) refused_.edit() = ending_on(*request, context.mtu);
    if (request->frame > nak.frame) return;
    // Any NAK but a sequence error shows that the packet passed the responder's CRC check.
    const bool arrived = nak.answer() != Answer::sequence_nak;
    if (arrived) report.answered(request->frame, nak.frame);
    if (request->damaged) report.settle(request->frame, arrived ? Evidence::accepted : Evidence::dropped);
}

/// The response has the request's PSN or a later one. `answer_drawn` is when the request with its PSN was sent.
void Stream::conclude(const Request& request, const Response& response, Time answer_drawn, Reporter& report) {
    const bool is_own_response = response.psn == request.psn && response.operation() == request.completed_by();
    if (is_own_response || !request.is_fetch()) report.answered(request.frame, response.frame);
    if (request.damaged) report.settle(request.frame, Evidence::accepted);

    largest_answered_ = std::max(largest_answered_.value_or(0), request.is_read() ? response.length : request.length);
    if (request.has_key() && (request.length > 0 || info(request.opcode).is_atomic())) working_keys_.add(request.key);

    const bool is_timed = is_own_response || (request.ack_request && answer_drawn - request.time < max_coalescing);
    if (!request.is_fetch() && !request.was_answered && info(request.opcode).ends_message() && is_timed)
        measure(request, response, report);
}

void Stream::measure(const Request& request, const Response& response, Reporter& report) {
    const Duration latency = response.time - request.message_began;
    if (response.frame < request.first_sent.frame || latency < Duration{}) return;
    const Duration wait = response.time - request.time;
    if (latency_.count() > 0 && wait >= std::max(min_stall, multiplied(latency_.least(), stall_factor)))
        report.stalled(request, response.time);
    latency_.add(latency);
    report.completed(request.frame, response.frame, latency);
}

Ending Stream::ending_on(const Request& request, std::optional<PathMtu> mtu) const {
    Ending ending{
        .request = request, .follows_others = request.psn != sequence_.first(), .largest_answered = largest_answered_};
    if (const Fetch* fetch = fetches_->find(request.psn, mtu)) ending.depth = fetch->depth;
    ending.key_worked = working_keys_.has_worked(request.key);
    return ending;
}

bool Stream::has_resumed_read_at(Psn psn, std::optional<PathMtu> mtu) const {
    const Fetch* fetch = resends_.resent() > 0 ? fetches_->find(psn, mtu) : nullptr;
    return fetch != nullptr && fetch->was_resent() && psn != fetch->request.psn && psn == fetch->latest_psn;
}

std::uint64_t Stream::psns_uncaptured() const {
    return answered_ ? sequence_.psns_sent() - sequence_.psns_seen() - sequence_.psns_lacking_after(*answered_) : 0;
}

std::optional<Ending> Stream::unanswered() const {
    if (!*stuck_) return std::nullopt;
    Ending ending = stuck_->value();
    ending.sends += recovery_->retries().in_silence;
    return ending.sends >= unanswered_sends ? std::optional{ending} : std::nullopt;
}

bool Stream::retries_lack_their_start() const {
    if (outstanding_.empty()) return false;
    const Request& oldest = outstanding_.oldest();
    const Psn before = oldest.psn - 1;
    const bool was_sent = answered_ || !info(oldest.opcode).starts_message() ||
                          (agreed_->first_psn && oldest.psn - *agreed_->first_psn > 0);
    return oldest.was_resent() && was_sent && !has_answered(before) && sequence_.lacks(before);
}

std::optional<Ending> Stream::refused() const {
    return *refused_;
}

void Stream::dismiss_doubtful_retries() {
    if (has_retried_for_sure_ || latest_nak_ != 0) return;
    resends_.retract(resends_.resent());
    recovery_ = {};
}

void Stream::finish(const Context& context) {
    if (EarlyAnswers* early = early_.if_edited()) {
        for (const Response& response : early->finish(sequence_.next(), context.report)) take(response, context);
    }
    msn_.finish(context.report);
    if (Recovery* recovery = recovery_.if_edited()) recovery->finish(context.report);
}

}  // namespace rdmascope
