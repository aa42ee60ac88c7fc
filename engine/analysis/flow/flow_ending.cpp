#include "engine/analysis/flow/flow_ending.hpp"

#include <ranges>

#include "engine/analysis/events/wording.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {

constexpr Rule rules::request_unanswered{
    .id = "request-unanswered",
    .severity = Severity::error,
    .title = "A request gets no response",
    .explanation =
        "A request or a CM REQ was sent three times or more, or its retries are exhausted, and the capture ends with "
        "no response and no progress. Either the request does not arrive, or the receiver drops it silently, or the "
        "responses do not pass the capture point. If a response is long overdue but no retry follows, the finding is a "
        "note. It is a warning if several responses are overdue and the QP's timeout is not known.",
    .consequence =
        "When the retries are exhausted, a request fails with retry exceeded (status 12), and a CM connection attempt "
        "fails with a timeout.",
    .describe =
        [](const Finding& f) {
            return fmt::format("This {} was sent {}; expected a response.", f.subject,
                               times(static_cast<std::uint64_t>(f.seen.value_or(0))));
        },
    .blame = Blame::nobody};

constexpr Rule rules::self_addressed{
    .id = "self-addressed",
    .severity = Severity::warning,
    .title = "Frames are addressed to the sender's own MAC",
    .explanation =
        "Packets from one host to another have the same source and destination MAC, and the capture holds no reply. "
        "The sender resolved its peer's address to its own port. The finding is a note if nothing is retransmitted.",
    .consequence = "No switch delivers such frames. Check the sender's neighbour table, routes and GID index.",
    .describe = [](const Finding&) {
        return std::string{
            "The destination MAC is the source MAC, so the frames are addressed to the sender: neighbour resolution is "
            "wrong."};
    }};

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
    return flow.board().psns().psns_seen() < flow.board().psns().psns_sent();
}

std::optional<Overdue> find_overdue(const Flow& flow, const CaptureEnd& end) {
    const InFlight& in_flight = flow.board().in_flight();
    const RetryCounter& retries = flow.recovery().retries();
    const Request* oldest = nullptr;
    std::uint64_t waiting = 0;
    in_flight.for_each([&](const Request& it) {
        if (!it.asks_for_response() || it.was_acknowledged || flow.board().is_acknowledged(it.psn)) return;
        ++waiting;
        if (oldest == nullptr || it.psn < oldest->psn) oldest = &it;
    });
    if (oldest == nullptr || flow.peer == nullptr || retries.due.frame != 0 ||
        flow.responses->naks.fatal + flow.peer->responses->naks.fatal > 0)
        return std::nullopt;

    const CmQpParams& agreed = flow.board().agreed();
    const std::uint8_t timeout = agreed.ack_timeout.value_or(0);
    const Duration longest_wait =
        std::max(flow.requester.messages().latency().max(), oldest->time - oldest->first_sent.time);
    const Time deadline =
        oldest->time + (timeout != 0 ? timeout_of(timeout) * timer_tolerance + tap_jitter
                                     : std::max(min_overdue, multiplied(longest_wait, overdue_factor)));
    const Time until = std::min(end.time, flow.closed);
    if (until < deadline) return std::nullopt;

    Overdue overdue{.failed = flow.requester.describe_failure(*oldest, flow.responder_mtu()),
                    .wait = until - oldest->time,
                    .requests = waiting};
    overdue.failed.sends = 1 + retries.in_silence;
    const bool may_lack_answers =
        has_gaps(flow) || has_gaps(*flow.peer) || end.drops.within(oldest->time, deadline) > Duration{};
    if (may_lack_answers || in_flight.size() > widest_window) return overdue;
    const bool was_last_try =
        timeout != 0 ? retries.in_silence >= agreed.retry_count.value_or(max_retry_count) : retries.in_silence > 0;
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
         "Unless the capture missed the response, the requester has given up with retry exceeded (status 12)."},
        {Severity::warning,
         "Later requests get no response either. Either the responder has stopped, or the capture no longer holds its "
         "packets."},
        {Severity::note,
         "The response is long overdue, but no retry follows, so the capture probably missed the response."},
    });
    Finding finding = make_finding(rules::request_unanswered, overdue.failed.request,
                                   {.seen = overdue.failed.sends, .subject = "request"});
    std::tie(finding.severity, finding.outcome) = outcomes.at(raw(overdue.kind));
    return finding;
}

void judge_last_request(Flow& flow, Reporter& report, const CaptureEnd& end) {
    if (const auto ending = flow.requester.unanswered()) {
        const bool may_have_succeeded = flow.peer == nullptr && ending->sends <= max_retry_count;
        report.raise(make_finding(
            rules::request_unanswered, ending->request,
            {.seen = ending->sends,
             .subject = "request",
             .outcome = may_have_succeeded
                            ? "The capture holds no packet from the responder, so the last retry may have succeeded."
                            : ""}));
    } else if (flow.requester.has_run_out_of_retries()) {
        report.raise(flow.recovery().retries().exhaustion(flow.board().agreed()));
    } else if (const auto overdue = find_overdue(flow, end)) {
        flow.overdue = std::make_unique<Overdue>(*overdue);
        report.raise(finding_for(*overdue));
    }
}

}  // namespace

void tie_cnps(ConnectionTable& table, Sink& sink) {
    // By sender, receiver and the sender's QP if it is known. Null where several flows fit.
    std::map<std::tuple<Address, Address, std::optional<Qpn>>, Flow*> senders;
    const auto is_cnps = [](const Flow& flow) { return flow.key.is_cnps; };
    for (Flow& flow : table.flows()) {
        if (is_cnps(flow) || is_management(flow.key.dest_qp)) continue;
        const auto source_qp = flow.peer != nullptr ? std::optional{flow.peer->key.dest_qp} : flow.key.source_qp;
        const auto [entry, is_new] = senders.try_emplace({flow.key.source, flow.key.destination, source_qp}, &flow);
        if (!is_new && !source_qp) entry->second = nullptr;
    }
    for (Flow& cnps : table.flows() | std::views::filter(is_cnps)) {
        const FlowKey& key = cnps.key;
        auto found = senders.find({key.destination, key.source, key.dest_qp});
        if (found == senders.end()) found = senders.find({key.destination, key.source, std::nullopt});
        if (found == senders.end() || found->second == nullptr || cnps.connection) continue;
        Flow& slowed = *found->second;
        Traffic& traffic = (slowed.peer != nullptr ? *slowed.peer : slowed).traffic;
        traffic.holds_own_cnps = slowed.peer == nullptr;
        traffic.add_cnps(cnps.traffic.congestion->cnps);
        cnps.connection = table.identify(slowed);
        sink.joined(cnps.id, *cnps.connection);
    }
}

void judge_ending(Flow& flow, FlowReporter& report, const CaptureEnd& end) {
    flow.requester.finish(report.context(), end.has_copies);
    judge_last_request(flow, report, end);
    const Retransmissions& retransmissions = flow.recovery().retransmissions();
    if (flow.traffic.is_self_addressed && flow.peer == nullptr && !flow.opened_with_response) {
        Finding finding = make_finding(rules::self_addressed, flow.traffic.first, {});
        if (retransmissions.count() == 0) finding.severity = Severity::note;
        report.raise(finding);
    }
    if (retransmissions.reordering().packets > 0 && flow.recovery().latest_nak_or_retry() == 0)
        report.raise(note_reordering(retransmissions.reordering(), "request"));
    if (const Reordering& reads = flow.responses->reordered_reads;
        reads.packets > 0 && flow.peer->recovery().latest_nak_or_retry() == 0)
        report.raise(note_reordering(reads, "READ response"));
    flow.board().report_gaps(flow.service, flow.traffic.first, report);
}

}  // namespace rdmascope
