#include "engine/analysis/flow/path_survey.hpp"

#include "engine/analysis/events/wording.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {

constexpr Rule rules::icmp_error{
    .id = "icmp-error",
    .severity = Severity::error,
    .title = "An ICMP error quotes an RDMA packet",
    .explanation =
        "A router or host has dropped a RoCEv2 packet, and says why with an ICMP or ICMPv6 error. The errors of one "
        "kind about one QP are reported once. The finding is an error if there are three or more or the packet is too "
        "big, and the connection makes no progress after them. Otherwise it is a warning.",
    .consequence =
        "RDMA devices ignore ICMP, so the sender retransmits the same packet until its retries are exhausted.",
    .describe =
        [](const Finding& f) {
            return fmt::format("{} from {} to {} got the ICMP error '{}'.",
                               counted(static_cast<std::uint64_t>(f.seen.value()), "packet"), requester_name(f.hosts),
                               responder_name(f.hosts), f.subject);
        },
    .blame = Blame::nobody};

namespace {

/// A router reports a drop within this time.
constexpr Duration max_icmp_delay = std::chrono::seconds{5};

bool is_troubled(const Connection& connection) {
    const auto has_trouble = [](const Flow* flow) {
        return flow != nullptr &&
               (flow->retry_history->route || flow->overdue || flow->traffic.first_route().is_to_nobody());
    };
    return std::ranges::any_of(connection.flows, has_trouble) || (connection.cm && connection.cm->resends.count > 0);
}

std::optional<FrameRoute> first_route_of(const Connection& connection, std::size_t sender) {
    if (connection.cm && connection.cm->routes.at(sender)) return connection.cm->routes.at(sender);
    const Traffic& traffic = connection.traffic_from(sender);
    return traffic.packets > 0 ? std::optional{traffic.first_route()} : std::nullopt;
}

std::optional<FrameRoute> latest_route_of(const Connection& connection, std::size_t sender) {
    const Flow* flow = connection.flows.at(sender);
    if (flow == nullptr || flow->traffic.packets == 0) return first_route_of(connection, sender);
    return flow->retry_history->route.value_or(flow->traffic.first_route());
}

/// When a packet from this end was last seen to arrive.
Time latest_arrival(const Connection& connection, std::size_t sender) {
    Time latest = connection.cm ? connection.cm->established.value_or(Time::min()) : Time::min();
    const Flow* flow = connection.flows.at(sender);
    if (flow == nullptr) return latest;
    if (flow->board().has_responses()) latest = std::max(latest, flow->board().latest_progress().time);
    if (flow->peer != nullptr && flow->peer->board().has_responses() && flow->peer->recovery().retries().answered == 0)
        latest = std::max(latest, flow->peer->board().latest_progress().time);
    return latest;
}

bool quotes(const IcmpError& error, const Connection& connection, std::size_t sender) {
    const Flow* flow = connection.flows.at(sender);
    const bool is_setting_up = connection.cm && (connection.cm->resends.count > 0 || !connection.cm->established);
    if (!error.dest_qp) return is_setting_up || (flow != nullptr && flow->traffic.source_port == error.source_port);
    return (flow != nullptr && flow->key.dest_qp == error.dest_qp) || (is_management(*error.dest_qp) && is_setting_up);
}

class Survey {
public:
    Survey(const OtherFrames& others, FindingQueue& findings, std::set<FrameNumber>& reported)
        : others_{others}, findings_{findings}, reported_{reported} {}

    PathEvidence evidence_for(const Connection& connection, std::size_t sender,
                              std::span<const TroubledRoutes* const> others) {
        const Address& from = connection.addresses.at(sender);
        const Address& to = connection.addresses.at(1 - sender);
        const auto claims = others_.claims_for(to);
        PathEvidence evidence{.first_route = first_route_of(connection, sender),
                              .route = latest_route_of(connection, sender),
                              .opposite_route = latest_route_of(connection, 1 - sender),
                              .claims = {claims.begin(), claims.end()},
                              .other_traffic = others_.traffic(from, to),
                              .receivers_traffic = others_.traffic(to, from)};
        for (const TroubledRoutes* routes : others) {
            if (!evidence.opposite_route && evidence.route)
                evidence.opposite_route = routes->find(to, from, *evidence.route);
        }
        add_icmp(evidence, connection, sender);
        return evidence;
    }

    std::span<const IcmpReport> reports_about(const Connection& connection, std::size_t sender) const {
        const auto& all = others_.icmp_reports();
        const auto [from, to] =
            std::pair{connection.addresses.at(sender).gid(), connection.addresses.at(1 - sender).gid()};
        const auto found = from && to ? all.find({*from, *to}) : all.end();
        return found != all.end() ? found->second : std::span<const IcmpReport>{};
    }

    /// Without a connection or a BTH, the quoted packet may be anybody's.
    std::vector<IcmpReport> report_the_rest() {
        std::vector<IcmpReport> rest;
        for (const auto& [hosts, reports] : others_.icmp_reports()) {
            for (const IcmpReport& it : reports) {
                if (!it.error.dest_qp || reported_.contains(it.first.frame)) continue;
                report(it, {.icmp = it, .is_icmp_about_this_qp = true}, {});
                rest.push_back(it);
            }
        }
        return rest;
    }

private:
    /// Routers limit the rate of their errors, so one about another QP between these hosts counts too.
    void add_icmp(PathEvidence& evidence, const Connection& connection, std::size_t sender) {
        const Connection::Life life = connection.life();
        const IcmpReport* best = nullptr;
        for (const IcmpReport& it : reports_about(connection, sender)) {
            const bool is_own = quotes(it.error, connection, sender);
            const bool is_meanwhile = it.last >= life.first_time && it.first.time - life.last_time <= max_icmp_delay;
            if (!is_meanwhile || (!is_own && (evidence.is_icmp_about_this_qp || !it.error.dest_qp))) continue;
            best = &it;
            evidence.is_icmp_about_this_qp = is_own;
        }
        if (best == nullptr) return;
        evidence.icmp = *best;
        evidence.has_worked_since_icmp = latest_arrival(connection, sender) > best->last;
        if (evidence.is_icmp_about_this_qp) report(*best, evidence, {.connection = connection.id});
    }

    void report(const IcmpReport& icmp, const PathEvidence& evidence, const Owner& owner) {
        if (!reported_.insert(icmp.first.frame).second) return;
        Finding finding =
            make_finding(rules::icmp_error, icmp.first, {.seen = icmp.count, .subject = to_string(icmp.error.kind)});
        finding.hosts = {.requester = Address{icmp.error.source}, .responder = Address{icmp.error.destination}};
        finding.lasts = icmp.last - icmp.first.time;
        if (!evidence.is_blocked_by_icmp()) finding.severity = Severity::warning;
        findings_.raise(finding, owner);
    }

    const OtherFrames& others_;
    FindingQueue& findings_;
    std::set<FrameNumber>& reported_;
};

}  // namespace

void TroubledRoutes::add(const Connection& connection) {
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const auto route = latest_route_of(connection, sender);
        if (!route) continue;
        by_addresses_.insert_or_assign({connection.addresses.at(sender), connection.addresses.at(1 - sender)}, *route);
        if (route->has_macs() && route->framing == Framing::roce_v1)
            roce_v1_by_macs_.insert_or_assign({route->source_mac, route->destination_mac}, *route);
    }
}

std::optional<FrameRoute> TroubledRoutes::find(const Address& from, const Address& to,
                                               const FrameRoute& opposite) const {
    if (const auto found = by_addresses_.find({from, to}); found != by_addresses_.end()) return found->second;
    const auto found = roce_v1_by_macs_.find({opposite.destination_mac, opposite.source_mac});
    return found != roce_v1_by_macs_.end() ? std::optional{found->second} : std::nullopt;
}

void PathSurveyor::survey(const Ended& ended) {
    Survey survey{others_, findings_, reported_};
    const auto is_wanted = [&](const Connection* it) {
        const bool has_icmp = !others_.icmp_reports().empty() &&
                              survey.reports_about(*it, 0).size() + survey.reports_about(*it, 1).size() > 0;
        return has_icmp || is_troubled(*it);
    };
    if (std::ranges::none_of(ended.connections(), is_wanted)) return;

    TroubledRoutes held;
    for (const Connection* connection : table_.held_connections() | std::views::filter(is_wanted))
        held.add(*connection);
    const std::array<const TroubledRoutes*, 2> routes{&held, &released_routes_};
    for (Connection* connection : ended.connections() | std::views::filter(is_wanted)) {
        connection->paths.edit() = {survey.evidence_for(*connection, 0, routes),
                                    survey.evidence_for(*connection, 1, routes)};
        if (!ended.is_everything() && released_routes_.size() < limits::released_pairs.max)
            released_routes_.add(*connection);
    }
}

std::vector<IcmpReport> PathSurveyor::report_the_rest() {
    return Survey{others_, findings_, reported_}.report_the_rest();
}

}  // namespace rdmascope
