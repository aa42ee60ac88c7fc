#include "engine/analysis/conclusions.hpp"

#include "engine/analysis/culprits/culprits.hpp"
#include "engine/analysis/fabric/fabric_causes.hpp"
#include "engine/analysis/fabric/measure.hpp"
#include "engine/analysis/root_cause/connection_causes.hpp"

namespace rdmascope {
namespace {

/// Takes these connections out of a cause, and gives them their share of its time.
RootCause split_off(RootCause& cause, const std::set<ConnectionId>& wanted) {
    RootCause part = cause;
    const auto all = std::max(std::ssize(cause.connections), std::ptrdiff_t{1});
    std::erase_if(part.connections, [&](ConnectionId id) { return !wanted.contains(id); });
    std::erase_if(cause.connections, [&](ConnectionId id) { return wanted.contains(id); });
    part.time_lost = cause.time_lost / all * std::ssize(part.connections);
    return part;
}

/// Leaves the conclusions about selected connections. These come first in their lists, of which only the start is kept.
template <typename Conclusion>
void keep_selected(std::vector<Conclusion>& conclusions, const IsSelected& is_selected) {
    if (!is_selected) return;
    std::erase_if(conclusions, [&](const Conclusion& it) { return std::ranges::none_of(it.connections, is_selected); });
    for (Conclusion& it : conclusions) std::ranges::stable_partition(it.connections, is_selected);
}

std::vector<Remark> stall_remarks(const Conclusions::Facts& facts) {
    std::vector<ConnectionStall> stalls;
    for (const Stall& stall : facts.stalls) {
        if (const auto id = facts.table[stall.flow].connection) stalls.push_back({*id, stall.from, stall.until});
    }
    return remark_on_stalls(facts.table, std::move(stalls));
}

/// Of the remarks on one topic, the one about the most connections stays.
void join_remark(std::vector<Remark>& remarks, Remark remark) {
    const auto known = std::ranges::find_if(
        remarks, [&](const Remark& it) { return it.kind == remark.kind && it.topic == remark.topic; });
    if (known == remarks.end()) {
        remarks.push_back(std::move(remark));
    } else if (connection_count_of(remark) > connection_count_of(*known)) {
        *known = std::move(remark);
    }
}

}  // namespace

/// With the troubles of these connections only.
fabric::Fabric Conclusions::fabric_of(std::span<Connection* const> connections, const Facts& facts) const {
    fabric::Fabric fabric{connections, flows_, facts.hosts, facts.pausers, facts.names, facts.time.until};
    fabric.troubles = find_troubles(fabric);
    return fabric;
}

fabric::Fabric Conclusions::whole_fabric(const Facts& facts) const {
    fabric::Fabric fabric = fabric_of(facts.table.held_connections(), facts);
    fabric.troubles.add(open_.troubles);
    return fabric;
}

std::vector<RootCause> Conclusions::protocol_causes(const FailedSessions& sessions, const Facts& facts) const {
    std::optional<FailedTransports> failed;
    return find_protocol_causes(sessions, [&](const QpHosts& hosts) {
        if (!failed) {
            failed = failed_transports_;
            for (const ConnectionSummary& summary : facts.summaries()) failed->add(summary);
        }
        return failed->has(hosts);
    });
}

void Conclusions::keep(const Ended& ended, const Facts& facts, const IsSelected& is_selected) {
    keep_evidence(ended, facts, is_selected);
    std::vector<Remark> remarks = remark_on_released(ended, facts);
    keep_selected(remarks, is_selected);
    for (Remark& remark : remarks) {
        shorten_list(remark, limits::listed_connections.max);
        join_remark(remarks_, std::move(remark));
        if (remarks_.size() > limits::released_conclusions.max)
            remarks_.erase(std::ranges::min_element(remarks_, {}, connection_count_of<Remark>));
    }
}

void Conclusions::keep_evidence(const Ended& ended, const Facts& facts, const IsSelected& is_selected) {
    fabric::Fabric fabric = fabric_of(ended.connections(), facts);
    fabric.for_each_data_flow(
        [&](const Flow& flow) { flows_.add(flow, is_selected && is_selected(flow.connection.value())); });
    for (fabric::CapturedFlow& flow : fabric.troubles.flows)
        flow.kind.is_comparable &= flows_.sums().contains(flow.kind);
    open_.troubles.add(fabric.troubles);

    const std::vector<ConnectionId> in_fabric = fabric.troubles.connections();
    std::set<ConnectionId> troubled{in_fabric.begin(), in_fabric.end()};
    for (const auto& session : failed_sessions_of(ended.connections())) {
        open_.sessions.insert(session);
        troubled.insert(session.first);
    }
    for (const ConnectionSummary& summary : Summaries{ended.connections(), facts.pausers, facts.names}) {
        for (RootCause& cause : root_causes_of(summary)) {
            open_.causes.emplace(summary.id, std::move(cause));
            troubled.insert(summary.id);
        }
        loops_.add(summary);
        failed_transports_.add(summary);
    }
    loops_.shorten();
    open_.connections.insert(open_.connections.end(), troubled.begin(), troubled.end());
}

std::vector<Remark> Conclusions::remark_on_released(const Ended& ended, const Facts& facts) {
    pause_reactions_.resize(facts.pausers.size());
    for (std::size_t index = 0; const PauseReactions& reactions : reactions_to(facts.pausers, ended.connections()))
        pause_reactions_[index++].add(reactions);

    std::vector<Remark> remarks;
    if (std::ranges::any_of(facts.stalls, [&](const Stall& it) { return ended.has(it.flow); }))
        remarks = stall_remarks(facts);
    // How connections spread over paths shows only in many, and changes slowly.
    if (until_paths_are_compared_ < ended.connections().size()) {
        std::ranges::move(remark_on_paths(facts.table), std::back_inserter(remarks));
        until_paths_are_compared_ = facts.table.held_connections().size();
    }
    until_paths_are_compared_ -= ended.connections().size();
    if (auto reads = remark_on_reads(ended.connections())) remarks.push_back(std::move(*reads));

    std::erase_if(remarks, [&](const Remark& it) {
        return std::ranges::none_of(it.connections, [&](ConnectionId id) { return ended.has(id); });
    });
    return remarks;
}

void Conclusions::settle_beyond(std::size_t max_open, const Facts& facts, const IsSelected& is_selected) {
    if (open_.connections.size() <= max_open) return;
    // This visits every connection, so it makes room for many.
    std::set<ConnectionId> due;
    for (; open_.connections.size() > max_open / 2; open_.connections.pop_front())
        due.insert(open_.connections.front());

    FailedSessions sessions;
    for (const ConnectionId id : due) sessions.insert(open_.sessions.extract(id));
    Ranking ranking;
    ranking.add(protocol_causes(sessions, facts));
    for (const ConnectionId id : due) {
        for (auto [it, end] = open_.causes.equal_range(id); it != end; ++it) ranking.add(std::move(it->second));
        open_.causes.erase(id);
    }
    ranking.add(settle_fabric(due, facts));

    std::vector<RootCause> causes = std::move(ranking).most_damaging_first(facts.names);
    keep_selected(causes, is_selected);
    settled_.add(std::move(causes));
    settled_.shorten();
}

/// Slow senders and receivers show in the sums of the flows, so they are left for the end.
std::vector<RootCause> Conclusions::settle_fabric(const std::set<ConnectionId>& due, const Facts& facts) {
    fabric::Fabric fabric = whole_fabric(facts);
    std::vector<RootCause> causes = find_fabric_causes(fabric);
    fabric::Cluster cluster{measure(fabric), facts.names, facts.time.from};
    find_overrun_hosts(cluster, causes);
    const auto is_due = [&](ConnectionId id) { return due.contains(id); };
    std::erase_if(causes, [&](const RootCause& it) {
        return it.kind == &root_causes::slow_receiver || std::ranges::none_of(it.connections, is_due);
    });
    std::ranges::move(std::exchange(partly_settled_, {}).most_damaging_first(facts.names), std::back_inserter(causes));

    std::vector<RootCause> settled;
    for (RootCause& cause : causes) {
        if (RootCause part = split_off(cause, due); !part.connections.empty()) settled.push_back(std::move(part));
        // Their time counts when the cause is found again, or takes over their losses.
        cause.time_lost = {};
        if (!cause.connections.empty()) partly_settled_.add(std::move(cause));
    }
    for (const fabric::CapturedFlow& flow : fabric.troubles.flows) {
        if (!is_due(flow.connection)) continue;
        flows_.add_trouble(flow);
        has_settled_troubles_ = true;
    }
    open_.troubles.remove(due);
    return settled;
}

std::vector<RootCause> Conclusions::root_causes(const Facts& facts, std::vector<RootCause> stray) const {
    fabric::Fabric fabric = whole_fabric(facts);
    std::vector<RootCause> of_fabric = find_fabric_causes(fabric);
    fabric::find_culprits({measure(fabric), facts.names, facts.time.from, flows_.hindered()}, of_fabric);

    const fabric::LossDoubts doubts{fabric};
    Ranking ranking;
    const auto add = [&](std::vector<RootCause> causes) {
        for (RootCause& cause : causes) ranking.add(doubts.weigh(std::move(cause)));
    };
    add(Ranking{settled_}.most_damaging_first(facts.names));
    FailedSessions sessions = failed_sessions_of(facts.table.held_connections());
    sessions.insert(open_.sessions.begin(), open_.sessions.end());
    add(protocol_causes(sessions, facts));

    // Among equals the first wins, so released connections take their places among the others.
    auto open = open_.causes.begin();
    const auto add_open_until = [&](auto end) {
        for (; open != end; ++open) ranking.add(doubts.weigh(open->second));
    };
    ReconnectLoops loops = loops_;
    for (const ConnectionSummary& summary : facts.summaries()) {
        add_open_until(open_.causes.lower_bound(summary.id));
        add(root_causes_of(summary));
        loops.add(summary);
    }
    add_open_until(open_.causes.end());

    add(loops.root_causes());
    add(std::move(stray));
    add(std::move(of_fabric));
    add(Ranking{partly_settled_}.most_damaging_first(facts.names));
    return std::move(ranking).most_damaging_first(facts.names);
}

std::vector<Remark> Conclusions::remarks(const Facts& facts) const {
    std::vector<Remark> all = stall_remarks(facts);
    std::ranges::move(remark_on_pauses(facts.table, facts.pausers, pause_reactions_, facts.names, facts.time),
                      std::back_inserter(all));
    std::ranges::move(remark_on_paths(facts.table), std::back_inserter(all));
    if (auto reads = remark_on_reads(facts.table.held_connections())) all.push_back(std::move(*reads));
    for (const Remark& remark : remarks_) join_remark(all, remark);
    return all;
}

fabric::Measurements Conclusions::measurements(const Facts& facts) const {
    fabric::Fabric fabric = whole_fabric(facts);
    // The measurements say which losses these causes explain.
    find_fabric_causes(fabric);
    return measure(fabric);
}

}  // namespace rdmascope
