#include "engine/analysis/flow_ending.hpp"

#include <ranges>

#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/analysis/rules/recovery_rules.hpp"

namespace rdmascope {
namespace {

/// A requester may notice its timer this many timeouts late.
constexpr int timer_tolerance = 4;

/// Without an agreed timeout, an answer is overdue after this long, and this many times the longest wait so far.
constexpr Duration min_overdue = std::chrono::seconds{1};
constexpr int overdue_factor = 16;

/// The capture may miss an answer or two. A requester that sends more packets than any window holds gets its answers.
constexpr std::uint64_t many_overdue = 3;
constexpr std::size_t widest_window = 1024;

/// A capture that lacks requests may lack answers too.
bool has_gaps(const Flow& flow) {
    return flow.requests.sequence().psns_seen() < flow.requests.sequence().psns_sent();
}

std::optional<Overdue> find_overdue(const Flow& flow, const CaptureEnd& end) {
    const Stream& requests = flow.requests;
    const Retries& retries = requests.recovery().retries();
    const auto waits = [](const Request& it) { return it.draws_answer() && !it.was_answered; };
    const auto outstanding = requests.outstanding().all();
    const auto oldest = std::ranges::find_if(outstanding, waits);
    if (oldest == outstanding.end() || flow.peer == nullptr || retries.due.frame != 0 ||
        flow.responses->naks.fatal + flow.peer->responses->naks.fatal > 0)
        return std::nullopt;

    const Agreement& agreed = requests.agreed();
    const std::uint8_t timeout = agreed.ack_timeout.value_or(0);
    const Duration longest_wait = std::max(requests.latency().most(), oldest->time - oldest->first_sent.time);
    const Time deadline =
        oldest->time + (timeout != 0 ? timeout_of(timeout) * timer_tolerance + tap_jitter
                                     : std::max(min_overdue, multiplied(longest_wait, overdue_factor)));
    const Time until = std::min(end.time, flow.closed);
    if (until < deadline) return std::nullopt;

    Overdue overdue{.ending = requests.ending_on(*oldest, flow.responder_mtu()),
                    .wait = until - oldest->time,
                    .requests = static_cast<std::uint64_t>(std::ranges::count_if(outstanding, waits))};
    overdue.ending.sends = 1 + retries.in_silence;
    const bool may_lack_answers =
        has_gaps(flow) || has_gaps(*flow.peer) || end.drops.within(oldest->time, deadline) > Duration{};
    if (may_lack_answers || outstanding.size() > widest_window) return overdue;
    const bool was_last_try =
        timeout != 0 ? retries.in_silence >= agreed.retry_count.value_or(most_retries) : retries.in_silence > 0;
    if (was_last_try && flow.traffic.last < deadline) {
        overdue.kind = Overdue::Kind::given_up;
    } else if (timeout == 0 && overdue.requests >= many_overdue && flow.peer->traffic.packets > 0 &&
               flow.peer->traffic.last < deadline) {
        overdue.kind = Overdue::Kind::peer_silent;
    }
    return overdue;
}

Finding finding_for(const Overdue& overdue) {
    constexpr auto outcomes = std::to_array<std::pair<Severity, std::string_view>>({
        {Severity::error,
         "Unless the capture missed that, the requester has given up, with the status retry exceeded (12)."},
        {Severity::warning,
         "Later requests get none either: the peer has gone silent, or the capture no longer holds what it sends."},
        {Severity::note, "It is long overdue, but no retry follows, so the capture probably missed it."},
    });
    Finding finding = make_finding(rules::request_unanswered, overdue.ending.request,
                                   {.seen = overdue.ending.sends, .subject = "request"});
    std::tie(finding.severity, finding.outcome) = outcomes.at(raw(overdue.kind));
    return finding;
}

void judge_last_request(Flow& flow, Reporter& report, const CaptureEnd& end) {
    const Stream& requests = flow.requests;
    if (const auto ending = requests.unanswered()) {
        const bool may_have_succeeded = flow.peer == nullptr && ending->sends <= most_retries;
        report.raise(make_finding(
            rules::request_unanswered, ending->request,
            {.seen = ending->sends,
             .subject = "request",
             .outcome = may_have_succeeded
                            ? "The capture holds nothing from the other side, so the last try may have succeeded."
                            : ""}));
    } else if (requests.has_run_out_of_retries()) {
        const Retries& retries = requests.recovery().retries();
        report.raise(make_finding(rules::retries_exhausted, retries.due,
                                  {.seen = retries.is_due_to_rnr ? retries.not_ready : retries.counted,
                                   .subject = retries.is_due_to_rnr ? "RNR retry count" : "retry count",
                                   .related = requests.agreed().frame}));
    } else if (const auto overdue = find_overdue(flow, end)) {
        flow.overdue = std::make_unique<Overdue>(*overdue);
        report.raise(finding_for(*overdue));
    }
}

}  // namespace

void tie_notices(ConnectionTable& table, Sink& sink) {
    // By sender, receiver and the sender's QP if it is known. Null where several flows fit.
    std::map<std::tuple<Address, Address, std::optional<Qpn>>, Flow*> senders;
    const auto is_notices = [](const Flow& flow) { return flow.key.is_notices; };
    for (Flow& flow : table.flows()) {
        if (is_notices(flow) || is_management(flow.key.dest_qp)) continue;
        const auto source_qp = flow.peer != nullptr ? std::optional{flow.peer->key.dest_qp} : flow.key.source_qp;
        const auto [entry, is_new] = senders.try_emplace({flow.key.source, flow.key.destination, source_qp}, &flow);
        if (!is_new && !source_qp) entry->second = nullptr;
    }
    for (Flow& notices : table.flows() | std::views::filter(is_notices)) {
        const FlowKey& key = notices.key;
        auto found = senders.find({key.destination, key.source, key.dest_qp});
        if (found == senders.end()) found = senders.find({key.destination, key.source, std::nullopt});
        if (found == senders.end() || found->second == nullptr || notices.connection) continue;
        Flow& slowed = *found->second;
        Traffic& traffic = (slowed.peer != nullptr ? *slowed.peer : slowed).traffic;
        traffic.holds_own_notices = slowed.peer == nullptr;
        traffic.add_notices(notices.traffic.congestion_notices, notices.traffic.first_notice);
        notices.connection = table.identify(slowed);
        sink.joined(notices.id, *notices.connection);
    }
}

void judge_ending(Flow& flow, FlowReporter& report, const CaptureEnd& end) {
    Stream& requests = flow.requests;
    const Stream::Context context = report.context();
    requests.finish(context);
    if (end.has_copies) requests.dismiss_doubtful_retries();
    judge_last_request(flow, report, end);
    if (flow.traffic.is_self_addressed && !context.hears_answers && !flow.opened_with_response) {
        Finding finding = make_finding(rules::self_addressed, flow.traffic.first, {});
        if (requests.resends().resent() == 0) finding.severity = Severity::note;
        report.raise(finding);
    }
    if (const Resends& resends = requests.resends(); resends.overtaken() > 0 && requests.latest_recovery() == 0)
        report.raise(make_finding(rules::out_of_order, resends.first_overtaken(), {.seen = resends.overtaken()}));
    if (const PsnSequence& psns = requests.sequence();
        flow.service == Service::uc && psns.psns_seen() < psns.psns_sent()) {
        report.raise(make_finding(rules::uc_gap, flow.first_gap.frame != 0 ? flow.first_gap : flow.traffic.first,
                                  {.seen = psns.psns_sent() - psns.psns_seen(), .expected = psns.psns_sent()}));
    }
    if (const std::uint64_t uncaptured = requests.psns_uncaptured(); uncaptured > 0) {
        const Moment& at = flow.first_gap.frame != 0 ? flow.first_gap : requests.latest_progress();
        report.raise(
            make_finding(rules::capture_loss, at, {.seen = uncaptured, .expected = requests.sequence().psns_sent()}));
    }
}

}  // namespace rdmascope
