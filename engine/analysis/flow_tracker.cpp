#include "engine/analysis/flow_tracker.hpp"

#include <utility>

#include "engine/analysis/flow_checks.hpp"
#include "engine/analysis/reuse.hpp"
#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

using Arrival = PsnSequence::Arrival;
using Step = Resends::Step;

constexpr std::size_t max_remembered_responses = 64;
constexpr std::size_t short_queue = 8;

void remember(std::vector<Response>& responses, const Response& response) {
    if (responses.size() == max_remembered_responses) responses.erase(responses.begin());
    responses.push_back(response);
}

bool is_error(const Finding& finding) {
    return finding.severity == Severity::error && !finding.rule->follows_evidence;
}

}  // namespace

void FlowTracker::follow(PacketEvent& event, bool damaged, std::vector<Finding>& out) {
    const Observed& on = event.observed;
    const Packet& packet = on.packet;
    if (packet.opcode.service == Service::cnp) {
        event.owner.flow = follow_notice(on).id;
        return;
    }

    Flow& flow = flow_for(on, out);
    event.owner.flow = flow.id;
    if (flow.service != packet.opcode.service) return;
    if (flow.traffic.packets == 0) flow.opened_with_response = packet.opcode.is_response();
    watch_for_reuse(flow, on);
    flow.traffic.add(on);
    if (!packet.is_mad()) flow.payload_sizes.check(on, out);
    if (!packet.opcode.is_connected()) {
        ++flow.traffic.messages;
        flow.traffic.bytes += packet.payload_length();
        table_.identify(flow);
        return;
    }

    check_source_port(flow, on, out);
    check_pkey(flow, on, out);
    if (packet.opcode.is_response()) {
        follow_response(flow, event, damaged, out);
    } else {
        follow_request(flow, event, damaged, out);
    }
    if (flow.traffic.packets > 1) return;
    // UC has no responses to pair it by.
    if (flow.service == Service::uc && flow.peer == nullptr) pair(flow, matchmaker_.find_by_linux_port(flow));
    if (flow.peer != nullptr && flow.peer->traffic.packets > 0 &&
        (flow.peer->traffic.framing == Framing::roce_v1) != (packet.framing == Framing::roce_v1))
        FlowReporter{flow, outlets_}.note(rules::Quirk::mixed_roce_versions, flow.traffic.first);
}

/// A CNP goes the way of the responses, to the QP that must slow down.
[[gnu::noinline]] Flow& FlowTracker::follow_notice(const Observed& on) {
    FlowKey key = FlowKey::of(on.packet);
    Flow* flow = table_.find(key);
    key.is_notices = true;
    if (flow == nullptr) flow = table_.find(key);
    if (flow == nullptr) {
        flow = &table_.add_flow(key, Service::cnp);
        flow->traffic.first = {on.frame, on.time};
        flow->opened_with_response = true;
    }
    flow->traffic.add_notices(1, on.frame);
    return *flow;
}

Flow& FlowTracker::flow_for(const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    const FlowKey key = FlowKey::of(packet);
    Flow* flow = table_.find(key);
    if (flow != nullptr && flow->service == packet.opcode.service) {
        if (starts_new_connection(*flow, on)) return replace(*flow);
        const bool settles_fork = packet.opcode.is_response() && flow->peer != nullptr && flow->peer->fork;
        return settles_fork ? settle_fork(*flow, Response::of(on)) : *flow;
    }
    // Without CM, another service is as likely to be the QPN's next user.
    if (flow == nullptr || flow->announced_in == 0) return table_.add_flow(key, packet.opcode.service);

    if (flow->service != Service::rd) {
        out.push_back(make_finding(rules::service_mismatch, on,
                                   {.place = packet.place_of(Bth::opcode),
                                    .seen = raw(packet.opcode.code),
                                    .subject = to_string(flow->service),
                                    .related = flow->announced_in}));
    }
    return *flow;
}

/// Returns the flow that the response belongs to.
[[gnu::noinline]] Flow& FlowTracker::settle_fork(Flow& responder, const Response& response) {
    Flow& requester = *responder.peer;
    if (!shows_reuse(*requester.fork, response)) {
        if (response.msn) requester.fork.reset();
        return responder;
    }
    split(requester);
    retire_peer(requester);
    Flow* successor = table_.find(responder.key);
    return successor != nullptr ? *successor : table_.add_flow(responder.key, responder.service);
}

/// The flow's QPN has a new user, and so has its peer's.
[[gnu::noinline]] Flow& FlowTracker::replace(Flow& flow) {
    flow.fork.reset();
    table_.identify(flow);
    retire_peer(flow);
    matchmaker_.withdraw(flow);
    return table_.add_flow(flow.key, flow.service);
}

void FlowTracker::retire_peer(const Flow& ended) {
    Flow* peer = ended.peer;
    if (peer == nullptr) return;
    if (peer->fork && peer->fork->traffic_since.first.time > ended.traffic.last) {
        split(*peer);
    } else {
        peer->is_retired = true;
    }
}

/// The flow goes back to its fork, and what has come since moves to a flow of its own.
void FlowTracker::split(Flow& flow) {
    const std::unique_ptr<Fork> fork = std::move(flow.fork);
    const Moment began = fork->traffic_since.first;
    pending_ += fork->requests.outstanding().size() - flow.requests.outstanding().size();
    flow.requests = std::move(fork->requests);
    flow.traffic = fork->traffic;
    if (flow.first_gap.frame >= began.frame) flow.first_gap = {};
    outlets_.findings.excuse(flow.id, began.frame);
    const auto recent =
        std::find_if(stalls_.rbegin(), stalls_.rend(), [&](const Stall& it) { return it.until < began.time; }).base();
    stalls_.erase(std::remove_if(recent, stalls_.end(), [&](const Stall& it) { return it.flow == flow.id; }),
                  stalls_.end());

    matchmaker_.withdraw(flow);
    Flow& successor = table_.add_flow(flow.key, flow.service);
    successor.traffic = fork->traffic_since;
    for (const Request& request : fork->since) feed(successor, request);
}

void FlowTracker::follow_request(Flow& flow, PacketEvent& event, bool damaged, std::vector<Finding>& out) {
    const Observed& on = event.observed;
    const Arrival arrival = flow.requests.arrival_of(on.packet.psn, flow.responder_mtu());
    if (arrival != Arrival::repeat && arrival != Arrival::late) {
        flow.messages.check(on, arrival == Arrival::next, out);
        if (flow.peer != nullptr && !flow.peer->responses->damaged.empty()) settle_responses(flow.peer, std::nullopt);
    }
    Request request = Request::of(on);
    request.damaged = damaged;
    request.may_be_copy = event.may_be_copy;
    request.follows_copies = event.follows_copies;
    request.is_malformed = std::ranges::any_of(out, is_error);
    if (flow.fork) flow.fork->since.push_back(request);

    const Stream::Passage passage = feed(flow, request);
    if (passage.step == Step::starts_run) settle_responses(flow.peer, flow.requests.resends().run_psn());
    if (passage.step != Step::starts_run && passage.step != Step::continues_run) return;
    event.resends = passage.previous;
    if (flow.peer != nullptr) flow.peer->responses.edit().next_read_psn.reset();
}

Stream::Passage FlowTracker::feed(Flow& flow, const Request& request) {
    const bool is_first = flow.requests.sequence().psns_seen() == 0;
    const bool had_start = flow.requests.sequence().is_started();
    const Stream::Passage passage = add_request(flow, request);
    if (passage.arrival == Arrival::restart) {
        flow.payload_sizes.forget_inference();
        matchmaker_.withdraw(flow);
    }
    if (is_first && flow.announced_in == 0) matchmaker_.enrol(flow);
    if (flow.peer == nullptr && (is_first || passage.arrival == Arrival::restart)) matchmaker_.offer(flow);
    if (passage.arrival == Arrival::ahead && had_start && flow.first_gap.frame == 0) flow.first_gap = request.moment();

    // UC never sends again, so there even a PSN that comes twice is news.
    if (passage.arrival != Arrival::repeat || flow.service == Service::uc) {
        flow.traffic.messages += info(request.opcode).ends_message() ? 1U : 0U;
        flow.traffic.bytes += request.is_fetch() ? 0 : request.length;
    }
    return passage;
}

/// Once all flows together hold too many requests, only the short queues may grow.
Stream::Passage FlowTracker::add_request(Flow& flow, const Request& request) {
    const std::size_t before = flow.requests.outstanding().size();
    const bool is_crowded = pending_ >= limits_.pending_requests;
    FlowReporter report{flow, outlets_};
    Stream::Context context = report.context();
    if (is_crowded) context.room = std::max(before, short_queue);

    const Stream::Passage passage = flow.requests.on_request(request, context);
    pending_ += flow.requests.outstanding().size() - before;
    if (passage.displaces_oldest) {
        outlets_.findings.raise(is_crowded
                                    ? make_note(rules::Limit::all_pending_requests, limits_.pending_requests, request)
                                    : make_note(rules::Limit::pending_requests, Outstanding::limit, request),
                                {});
    }
    return passage;
}

void FlowTracker::follow_response(Flow& flow, const PacketEvent& event, bool damaged, std::vector<Finding>& out) {
    const Observed& on = event.observed;
    const Packet& packet = on.packet;
    if (!packet.headers_fit()) return;
    Response response = Response::of(on);
    response.may_be_copy = event.may_be_copy;
    if (damaged) remember(flow.responses.edit().damaged, response);

    const Rule* nak_rule = response.answer() != Answer::ack ? count_nak(flow.responses.edit(), response) : nullptr;
    if (flow.peer == nullptr) seek_requester(flow, response);
    FlowReporter report{flow, outlets_};
    if (response.operation() == Operation::read_response) check_read_response(flow, on, report, out);
    if (nak_rule != nullptr) report.raise(nak_finding(*nak_rule, flow, on, response));
    if (flow.peer == nullptr) return;

    deliver(*flow.peer, response);
    if (!flow.peer->peer_pkey && is_valid(packet.pkey)) {
        flow.peer->peer_pkey = packet.pkey;
        flow.peer->peer_pkey_frame = on.frame;
    }
}

/// If this finds the requester, the caller delivers `response`.
[[gnu::noinline]] void FlowTracker::seek_requester(Flow& responder, const Response& response) {
    std::vector<Response>& unmatched = responder.unmatched;
    unmatched.push_back(response);
    matchmaker_.wait(responder);
    Flow* requester = matchmaker_.find_requester(responder, false);
    if (requester == nullptr && unmatched.size() >= Matchmaker::patience) {
        // Answers start in the order of the requests, so those who have waited longer choose first.
        while (responder.peer == nullptr) {
            Flow& next = matchmaker_.take_longest_waiting(responder);
            if (&next == &responder) break;
            pair(next, matchmaker_.find_requester(next, true));
        }
        if (responder.peer != nullptr) return;
        requester = matchmaker_.find_requester(responder, true);
        if (requester == nullptr) unmatched.clear();
    }
    if (requester == nullptr) return;
    unmatched.pop_back();
    pair(responder, requester);
}

[[gnu::noinline]] void FlowTracker::pair(Flow& one, Flow* other) {
    if (other == nullptr) return;
    table_.pair(one, *other);
    deliver_unmatched(one);
    deliver_unmatched(*other);
}

void FlowTracker::deliver_unmatched(Flow& responder) {
    matchmaker_.withdraw(responder);
    for (const Response& response : std::exchange(responder.unmatched, {})) deliver(*responder.peer, response);
}

void FlowTracker::deliver(Flow& requester, const Response& response) {
    if (response.answer() == Answer::reserved) return;
    requester.payload_sizes.acknowledged(response.last_acknowledged());
    FlowReporter report{requester, outlets_};
    pending_ -= requester.requests.outstanding().size();
    requester.requests.on_response(response, report.context());
    pending_ += requester.requests.outstanding().size();
}

/// The requester has gone back to a PSN or, without one, has carried on.
void FlowTracker::settle_responses(Flow* responder, std::optional<Psn> resent_from) {
    ResponseSide* side = responder != nullptr ? responder->responses.if_edited() : nullptr;
    if (side == nullptr) return;
    for (const Response& response : side->damaged) {
        if (!resent_from || response.psn - *resent_from >= 0)
            outlets_.findings.settle(response.frame, resent_from ? Evidence::dropped : Evidence::carried_on);
    }
    if (resent_from) side->damaged.clear();
}

Flow& FlowTracker::announce(Connection& connection, std::size_t sender, Qpn dest_qp, const Agreement& agreed) {
    const FlowKey key{connection.addresses.at(sender), connection.addresses.at(1 - sender), dest_qp};
    Flow* flow = table_.find(key);
    // The capture may hold the first data before the message that announces it.
    const bool came_early = flow != nullptr && flow->traffic.first.frame > connection.first_frame &&
                            (!flow->connection || flow->connection == connection.id);
    if (!came_early) {
        if (flow != nullptr) matchmaker_.withdraw(*flow);
        flow = &table_.add_flow(key, connection.service);
        flow->messages.expect_start();
    }
    flow->announced_in = agreed.frame;
    flow->requests.announce(agreed);
    table_.attach(*flow, connection, sender);
    if (flow->peer == nullptr) {
        matchmaker_.offer(*flow);
    } else {
        deliver_unmatched(*flow);
        deliver_unmatched(*flow->peer);
    }
    return *flow;
}

void FlowTracker::abandon(const Connection& connection) {
    for (Flow* flow : connection.flows) {
        if (flow == nullptr) continue;
        matchmaker_.withdraw(*flow);
        flow->is_retired = true;
    }
}

void FlowTracker::close(const Connection& connection, Time time) {
    for (Flow* flow : connection.flows) {
        settle_responses(flow, std::nullopt);
        if (flow == nullptr) continue;
        flow->announced_in = 0;
        flow->closed = std::min(flow->closed, time);
    }
}

void FlowTracker::finish(const CaptureEnd& end) {
    std::vector<Flow*> unpaired;
    for (Flow& flow : table_.flows()) {
        if (flow.peer == nullptr) unpaired.push_back(&flow);
    }
    for (Flow* flow : unpaired) {
        if (flow->peer == nullptr) pair(*flow, matchmaker_.find_requester(*flow, true));
    }
    for (Flow* flow : unpaired) {
        if (flow->peer == nullptr && flow->service != Service::ud) pair(*flow, matchmaker_.find_by_linux_port(*flow));
    }
    constexpr std::size_t lead = 4;
    bool has_notices = false;
    for (Flow& flow : table_.flows()) {
        if (const std::size_t soon = raw(flow.id) + lead; soon < table_.flow_count()) prefetch(table_.flows()[soon]);
        has_notices |= flow.key.is_notices;
        if (flow.key.is_notices) continue;
        table_.identify(flow);
        FlowReporter report{flow, outlets_};
        judge_ending(flow, report, end);
    }
    if (has_notices) tie_notices(table_, outlets_.sink);
}

}  // namespace rdmascope
