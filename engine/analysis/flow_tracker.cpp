#include "engine/analysis/flow_tracker.hpp"

#include <utility>

#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

using Arrival = PsnSequence::Arrival;

constexpr std::size_t max_remembered_responses = 64;

void remember(std::vector<Response>& responses, const Response& response) {
    if (responses.size() == max_remembered_responses) responses.erase(responses.begin());
    responses.push_back(response);
}

/// A NAK acknowledges the PSNs before its own.
Psn last_acknowledged(const Response& response) {
    return response.answer == Answer::ack ? response.psn : response.psn - 1;
}

void check_source_port(Flow& flow, const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    if (!packet.is_roce_v2() || !flow.source_port || flow.source_port == packet.source_port || flow.source_port_changed)
        return;
    flow.source_port_changed = true;
    out.push_back(make_finding(rules::udp_source_port, on,
                               {.place = Udp::source_port.within(packet.udp_at()),
                                .seen = packet.source_port,
                                .expected = flow.source_port,
                                .related = flow.first_frame}));
}

void check_pkey(const Flow& flow, const Observed& on, std::vector<Finding>& out) {
    const PKey pkey = on.packet.pkey;
    if (!flow.peer_pkey || !is_valid(pkey) || pkeys_match(pkey, *flow.peer_pkey)) return;
    out.push_back(make_finding(rules::pkey_mismatch, on,
                               {.place = on.packet.place_of(Bth::pkey),
                                .seen = raw(pkey),
                                .expected = raw(*flow.peer_pkey),
                                .related = flow.peer_pkey_frame}));
}

void check_read_order(Flow& flow, const Observed& on, std::vector<Finding>& out) {
    // Without the requests, a READ that was resumed partway would look like a fault.
    const bool follows = flow.peer != nullptr && flow.responses.next_read_psn == on.packet.psn;
    flow.responses.messages.check(on, follows, out);
    flow.responses.next_read_psn = on.packet.psn + 1;
}

/// The rule that a NAK trips, if any.
const Rule* count_nak(Flow& flow, const Response& nak, Syndrome syndrome) {
    Troubles& troubles = flow.troubles;
    switch (nak.answer) {
        case Answer::rnr_nak:
            ++troubles.rnr_naks;
            flow.responses.not_ready_at = nak.psn;
            return &rules::rnr_nak;
        case Answer::sequence_nak:
            if (flow.responses.not_ready_at == nak.psn) return nullptr;
            ++troubles.sequence_naks;
            return &rules::sequence_nak;
        case Answer::fatal_nak:
            if (troubles.fatal_nak_frame == 0) {
                troubles.fatal_nak_frame = nak.frame;
                troubles.fatal_nak = syndrome;
            }
            return &rules::fatal_nak;
        default: return nullptr;
    }
}

}  // namespace

Owner FlowTracker::follow(const Observed& on, bool damaged, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    if (packet.opcode.service == Service::cnp) {
        Flow* slowed = table_.find(FlowKey::of(packet));
        if (slowed == nullptr) return {};
        ++slowed->troubles.congestion_notices;
        return {.flow = slowed->id};
    }

    Flow* flow = flow_for(on, out);
    if (flow->service != packet.opcode.service) return {.flow = flow->id};
    if (flow->packets++ == 0) {
        flow->first_frame = on.frame;
        flow->opened_with_response = packet.opcode.is_response();
        if (packet.is_roce_v2()) flow->source_port = packet.source_port;
    }
    if (!packet.is_mad()) flow->payload_sizes.check(on, out);
    if (!packet.opcode.is_connected()) {
        table_.identify(*flow);
        return {.flow = flow->id};
    }

    check_source_port(*flow, on, out);
    check_pkey(*flow, on, out);
    if (packet.opcode.is_response()) {
        follow_response(*flow, on, damaged, out);
    } else {
        follow_request(*flow, on, damaged, out);
    }
    // UC has no responses to pair it by.
    if (flow->service == Service::uc && flow->packets == 1 && flow->peer == nullptr)
        pair(*flow, matchmaker_.find_by_linux_port(*flow));
    return {.flow = flow->id};
}

Flow* FlowTracker::flow_for(const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    const FlowKey key = FlowKey::of(packet);
    Flow* flow = table_.find(key);
    if (flow != nullptr && flow->service == packet.opcode.service) return flow;
    // Without CM, another service is as likely to be the QPN's next user.
    if (flow == nullptr || flow->announced_in == 0) return &table_.add_flow(key, packet.opcode.service);

    if (flow->service != Service::rd) {
        out.push_back(make_finding(rules::service_mismatch, on,
                                   {.place = packet.place_of(Bth::opcode),
                                    .seen = raw(packet.opcode.code),
                                    .subject = to_string(flow->service),
                                    .related = flow->announced_in}));
    }
    return flow;
}

void FlowTracker::follow_request(Flow& flow, const Observed& on, bool damaged, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    RequestSide& side = flow.requests;
    const std::uint32_t read_length =
        packet.opcode.operation == Operation::read ? packet.get(Reth::length).value_or(0) : 0;
    const auto responder_mtu = flow.peer != nullptr && flow.peer->payload_sizes.mtu() ? flow.peer->payload_sizes.mtu()
                                                                                      : flow.payload_sizes.mtu();
    const bool is_first_request = side.sequence.psns_seen() == 0;
    const Arrival arrival = side.sequence.add(packet.psn, read_length, responder_mtu);

    if (arrival == Arrival::restart) {
        side.outstanding.clear();
        side.missed.reset();
        flow.payload_sizes.forget_inference();
        matchmaker_.withdraw(flow);
    }
    if (flow.peer == nullptr && (is_first_request || arrival == Arrival::restart)) matchmaker_.offer(flow);

    const bool is_new = arrival != Arrival::repeat && arrival != Arrival::late;
    if (is_new) {
        side.messages.check(on, arrival == Arrival::next, out);
        excuse_responses(flow.peer);
        // With one direction captured, new requests are the only sign of progress.
        if (flow.peer == nullptr) side.stuck_sends = 0;
    }
    if (!packet.opcode.is_reliable()) return;

    if (arrival == Arrival::repeat) follow_repeat(flow, on, out);
    if (arrival == Arrival::late && side.resend_was_asked_for && side.missed == packet.psn) {
        side.resend_was_asked_for = false;
        side.latest_was_repeat = true;  // the run of resends starts with the packet that the capture lacks
    } else {
        side.latest_was_repeat = arrival == Arrival::repeat || (arrival == Arrival::late && side.latest_was_repeat);
    }
    side.latest = packet.psn;
    await_answer(flow, {on.frame, on.time, packet.psn, response_to(packet.opcode.operation), damaged},
                 arrival == Arrival::repeat);
}

void FlowTracker::follow_repeat(Flow& flow, const Observed& on, std::vector<Finding>& out) {
    const Psn psn = on.packet.psn;
    RequestSide& side = flow.requests;
    ++flow.troubles.resent_packets;
    side.latest_repeat = on.frame;
    if (flow.peer != nullptr) flow.peer->responses.next_read_psn.reset();
    const bool continues_run = side.latest_was_repeat && psn - side.latest > 0;
    if (continues_run) return;

    side.latest_recovery = on.frame;
    const Request* earlier = side.outstanding.find(psn);
    if (earlier != nullptr && earlier->damaged) findings_.settle(earlier->frame, Evidence::dropped);
    if (flow.peer != nullptr) {
        for (const Response& response : std::exchange(flow.peer->responses.damaged, {})) {
            if (response.psn - psn >= 0) findings_.settle(response.frame, Evidence::dropped);
        }
    }
    if (!std::exchange(side.resend_was_asked_for, false)) {
        out.push_back(make_finding(rules::request_resent, on,
                                   {.place = on.packet.place_of(Bth::psn),
                                    .seen = psn.value(),
                                    .expected = side.sequence.next().value(),
                                    .related = earlier != nullptr ? earlier->frame : 0}));
    }
    side.missed = psn;
    if (side.stuck_sends == 0 || side.stuck.psn != psn) {
        side.stuck = earlier != nullptr ? *earlier : Request{on.frame, on.time, psn};
        side.stuck_sends = earlier != nullptr ? 1 : 0;
    }
    ++side.stuck_sends;
}

void FlowTracker::await_answer(Flow& flow, const Request& request, bool is_repeat) {
    std::vector<Response>& early = flow.requests.early_answers;
    if (!early.empty() && !is_repeat) {
        std::erase_if(early, [&](const Response& response) { return request.psn - response.psn > 0; });
        if (!early.empty()) {
            conclude(request, early.front());
            return;
        }
    }
    flow.requests.outstanding.add(request);
}

void FlowTracker::follow_response(Flow& flow, const Observed& on, bool damaged, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    if (!packet.headers_fit()) return;
    const Operation operation = packet.opcode.operation;
    const Response response{on.frame, on.time, packet.psn, operation,
                            operation == Operation::acknowledge ? answer_of(packet.syndrome()) : Answer::ack};
    if (damaged) remember(flow.responses.damaged, response);

    if (flow.peer == nullptr) seek_requester(flow, response);
    if (operation == Operation::read_response) check_read_order(flow, on, out);
    if (const Rule* rule = count_nak(flow, response, packet.syndrome())) {
        const Request* request = flow.peer != nullptr ? flow.peer->requests.outstanding.find(packet.psn) : nullptr;
        out.push_back(make_finding(*rule, on,
                                   {.place = packet.place_of(Aeth::syndrome),
                                    .seen = raw(packet.syndrome()),
                                    .related = request != nullptr ? request->frame : 0}));
    }
    if (flow.peer == nullptr) return;

    deliver(*flow.peer, response);
    if (!flow.peer->peer_pkey && is_valid(packet.pkey)) {
        flow.peer->peer_pkey = packet.pkey;
        flow.peer->peer_pkey_frame = on.frame;
    }
}

/// If this finds the requester, the caller delivers `response`.
void FlowTracker::seek_requester(Flow& responder, const Response& response) {
    std::vector<Response>& unmatched = responder.responses.unmatched;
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

void FlowTracker::pair(Flow& one, Flow* other) {
    if (other == nullptr) return;
    table_.pair(one, *other);
    deliver_unmatched(one);
    deliver_unmatched(*other);
}

void FlowTracker::deliver_unmatched(Flow& responder) {
    matchmaker_.withdraw(responder);
    for (const Response& response : std::exchange(responder.responses.unmatched, {}))
        deliver(*responder.peer, response);
}

void FlowTracker::deliver(Flow& requester, const Response& response) {
    if (response.answer == Answer::reserved) return;
    RequestSide& side = requester.requests;
    const Psn through = last_acknowledged(response);
    if (response.frame > side.stuck.frame) side.stuck_sends = 0;
    if (side.missed && through - *side.missed >= 0) side.missed.reset();
    if (response.answer == Answer::ack && (!side.sequence.is_started() || response.psn - side.sequence.next() >= 0)) {
        remember(side.early_answers, response);
    }
    side.sequence.witness(through);
    requester.payload_sizes.acknowledged(through);

    for (; !side.outstanding.empty() && through - side.outstanding.oldest().psn >= 0; side.outstanding.pop()) {
        conclude(side.outstanding.oldest(), response);
    }
    if (response.answer == Answer::ack) return;

    side.latest_recovery = std::max(side.latest_recovery, response.frame);
    if (response.answer != Answer::fatal_nak) {
        side.resend_was_asked_for = response.frame > side.latest_repeat;
        side.missed = response.psn;
    }
    const Request* refused = side.outstanding.find(response.psn);
    if (refused == nullptr || refused->frame > response.frame) return;
    // Any NAK but a sequence error shows that the packet passed the responder's CRC check.
    const bool arrived = response.answer != Answer::sequence_nak;
    if (arrived) sink_.answered(refused->frame, response.frame);
    if (refused->damaged) findings_.settle(refused->frame, arrived ? Evidence::accepted : Evidence::dropped);
}

/// The response has the request's PSN or a later one.
void FlowTracker::conclude(const Request& request, const Response& response) {
    const bool is_own_response = response.psn == request.psn && response.operation == request.completed_by;
    if (is_own_response || request.completed_by == Operation::acknowledge)
        sink_.answered(request.frame, response.frame);
    if (request.damaged) findings_.settle(request.frame, Evidence::accepted);
}

void FlowTracker::excuse_responses(Flow* responder) {
    if (responder == nullptr) return;
    for (const Response& response : responder->responses.damaged)
        findings_.settle(response.frame, Evidence::carried_on);
}

bool FlowTracker::has_recovered_since(const Packet& packet, FrameNumber frame) {
    const Flow* flow = packet.opcode.is_reliable() ? table_.find(FlowKey::of(packet)) : nullptr;
    if (flow == nullptr) return false;
    if (!packet.opcode.is_response()) return flow->requests.latest_recovery > frame;
    return flow->peer != nullptr && flow->peer->requests.latest_repeat > frame;
}

Flow& FlowTracker::announce(Connection& connection, std::size_t sender, Qpn dest_qp, std::optional<Psn> first_psn,
                            FrameNumber frame) {
    const FlowKey key{connection.addresses.at(sender), connection.addresses.at(1 - sender), dest_qp};
    Flow* flow = table_.find(key);
    // The capture may hold the first data before the message that announces it.
    const bool came_early = flow != nullptr && flow->first_frame > connection.first_frame &&
                            (!flow->connection || flow->connection == connection.id);
    if (!came_early) {
        if (flow != nullptr) matchmaker_.withdraw(*flow);
        flow = &table_.add_flow(key, connection.service);
        flow->requests.messages.expect_start();
    }
    flow->announced_in = frame;
    if (first_psn) flow->requests.sequence.announce(*first_psn);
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
    for (const Flow* flow : connection.flows) {
        if (flow == nullptr) continue;
        matchmaker_.withdraw(*flow);
        table_.retire(*flow);
    }
}

void FlowTracker::close(const Connection& connection) {
    for (Flow* flow : connection.flows) {
        excuse_responses(flow);
        if (flow != nullptr) flow->announced_in = 0;
    }
}

void FlowTracker::finish() {
    for (Flow& flow : table_.flows()) {
        if (flow.peer == nullptr) pair(flow, matchmaker_.find_requester(flow, true));
    }
    for (Flow& flow : table_.flows()) {
        if (flow.peer == nullptr && flow.service != Service::ud) pair(flow, matchmaker_.find_by_linux_port(flow));
    }
    for (Flow& flow : table_.flows()) {
        table_.identify(flow);
        const RequestSide& side = flow.requests;
        if (side.stuck_sends < unanswered_sends) continue;
        findings_.raise({.rule = &rules::request_unanswered,
                         .severity = rules::request_unanswered.severity,
                         .frame = side.stuck.frame,
                         .time = side.stuck.time,
                         .psn = side.stuck.psn,
                         .seen = side.stuck_sends,
                         .subject = "request"},
                        {.flow = flow.id});
    }
}

}  // namespace rdmascope
