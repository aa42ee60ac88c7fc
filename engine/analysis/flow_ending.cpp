#include "engine/analysis/flow_ending.hpp"

#include <ranges>

#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/analysis/rules/recovery_rules.hpp"

namespace rdmascope {

void tie_notices(ConnectionTable& table, Sink& sink) {
    // By sender, receiver and the sender's QP if it is known. Null where several flows fit.
    std::map<std::tuple<Address, Address, std::optional<Qpn>>, Flow*> senders;
    const auto is_notices = [](const Flow& flow) { return flow.key.is_notices; };
    if (std::ranges::none_of(table.flows(), is_notices)) return;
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

void judge_ending(Flow& flow, FlowReporter& report, bool capture_has_copies) {
    Stream& requests = flow.requests;
    const Stream::Context context = report.context();
    requests.finish(context);
    if (capture_has_copies) requests.dismiss_doubtful_retries();
    if (const auto ending = requests.unanswered()) {
        report.raise(
            make_finding(rules::request_unanswered, ending->request, {.seen = ending->sends, .subject = "request"}));
    }
    if (flow.traffic.is_self_addressed && !context.hears_answers && !flow.opened_with_response) {
        Finding finding = make_finding(rules::self_addressed, flow.traffic.first, {});
        if (requests.resends().resent() == 0) finding.severity = Severity::note;
        report.raise(finding);
    }
    if (const Resends& resends = requests.resends(); resends.overtaken() > 0 && requests.latest_recovery() == 0)
        report.raise(make_finding(rules::out_of_order, resends.first_overtaken(), {.seen = resends.overtaken()}));
    if (const std::uint64_t uncaptured = requests.psns_uncaptured(); uncaptured > 0) {
        const Moment& at = flow.first_gap.frame != 0 ? flow.first_gap : requests.latest_progress();
        report.raise(
            make_finding(rules::capture_loss, at, {.seen = uncaptured, .expected = requests.sequence().psns_sent()}));
    }
}

}  // namespace rdmascope
