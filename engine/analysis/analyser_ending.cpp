// How the analysis of connections ends: with the capture, or earlier when they are released. analyser.cpp has what
// each frame does.

#include "engine/analysis/analyser.hpp"
#include "engine/analysis/root_cause/path_causes.hpp"
#include "engine/analysis/root_cause/stack_causes.hpp"

namespace rdmascope {

void Analyser::finish() {
    Ended everything{table_};
    flows_.stop_pairing(table_.held_flows());
    finish_layers(everything, overflow_ ? overflow_->time : totals_.end);
    mads_.finish();
    samples_.finish(table_);
    paths_.survey(everything);
    stray_icmp_ = paths_.report_the_rest();
    report_reconnect_loops(everything);
    findings_.release_all();
    pauses_.finish(everything, totals_.end);
}

void Analyser::release_to(std::function<void(Release)> listener, const KeptConnections& kept, IsSelected is_selected) {
    is_selected_ = std::move(is_selected);
    release_listener_ = std::move(listener);
    release_policy_.emplace(table_, kept);
}

void Analyser::release(const Moment& at) {
    const Time now = at.time;
    ReleasePolicy& policy = release_policy_.value();
    const std::size_t load_before = load();
    flows_.stop_pairing(policy.unpaired_for_good(now));
    Ended ended = policy.choose(now, load_before);
    if (!ended.flows().empty() || !ended.connections().empty() || transactions().size() > policy.kept().ended) {
        finish_layers(ended, now);
        std::vector<Transaction> transactions = mads_.release(ended, policy.kept().ended, now);
        paths_.survey(ended);
        report_reconnect_loops(ended);
        findings_.release(ended);
        pauses_.finish(ended, now);

        release_listener_({ended, {ended.connections(), pausers(), options_.host_names}, std::move(transactions)});
        conclusions_.keep(ended, facts(), is_selected_);
        forget(ended);
        bound_conclusions(at);
    }
    policy.plan_next(load_before, load());
}

void Analyser::finish_layers(Ended& ended, Time now) {
    flows_.finish(ended, {now, mirrors_.has_seen_copies(), drops_});
    protocols_.finish(ended, now);
    cm_.finish(ended);
}

void Analyser::forget(const Ended& ended) {
    flows_.forget(ended);
    cm_.forget(ended);
    exact_.forget(ended);
    table_.remove(ended);
    unfinished_loops_.shorten();
}

void Analyser::bound_conclusions(const Moment& at) {
    const std::size_t max_open = release_policy_.value().kept().troubled;
    conclusions_.settle_beyond(max_open, facts(), is_selected_);
    if (conclusions_.has_settled_troubles()) findings_.raise(make_finding(limits::released_troubles, at, max_open), {});
    if (conclusions_.has_left_out_flows()) findings_.raise(make_finding(limits::released_pairs, at), {});
}

void Analyser::report_reconnect_loops(const Ended& ended) {
    const auto is_waiting = [](const Flow* flow) { return flow != nullptr && flow->board().awaits_response(); };
    for (const Connection* each : ended.connections()) {
        if (each->cm && each->cm->closed != 0 && std::ranges::any_of(each->flows, is_waiting))
            unfinished_loops_.add(connection(each->id));
    }
    for (const Finding& finding : unfinished_loops_.take_findings())
        findings_.raise(finding, {.connection = finding.connection});
}

Conclusions::Facts Analyser::facts() const {
    return {table_, hosts_, pausers(), flows_.stalls(), options_.host_names, {totals_.start, totals_.end}};
}

ConnectionSummary Analyser::connection(ConnectionId id) const {
    const Connection* held = table_.find(id);
    if (held == nullptr) throw std::out_of_range{"no such connection"};
    ConnectionSummary summary = summarise(*held, pauses_.pausers());
    summary.name_hosts(options_.host_names);
    return summary;
}

std::vector<ConnectionSummary> Analyser::connections() const {
    std::vector<ConnectionSummary> all;
    all.reserve(table_.held_connections().size());
    for (ConnectionSummary summary : summaries()) all.push_back(std::move(summary));
    return all;
}

std::vector<RootCause> Analyser::root_causes() const {
    std::vector<RootCause> stray;
    stray.reserve(stray_icmp_.size() + findings_.stray_violations().size());
    for (const IcmpReport& report : stray_icmp_) stray.push_back(root_cause_in(report));
    for (const auto& [rule, violation] : findings_.stray_violations()) stray.push_back(root_cause_in(violation));
    return conclusions_.root_causes(facts(), std::move(stray));
}

fabric::Measurements Analyser::measurements() const {
    return conclusions_.measurements(facts());
}

std::vector<Remark> Analyser::remarks() const {
    std::vector<Remark> all = conclusions_.remarks(facts());
    if (auto sampled = samples_.remark()) all.push_back(std::move(*sampled));
    return all;
}

}  // namespace rdmascope
