#include "engine/analysis/cm_tracker.hpp"

#include "engine/analysis/rules/cm_rules.hpp"
#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

bool is_request(CmKind kind) {
    return kind == CmKind::req || kind == CmKind::sidr_req;
}

bool answers(CmKind reply, CmKind sent) {
    switch (sent) {
        case CmKind::req: return reply == CmKind::rep || reply == CmKind::rej || reply == CmKind::mra;
        case CmKind::rep: return reply == CmKind::rtu || reply == CmKind::rej || reply == CmKind::mra;
        case CmKind::dreq: return reply == CmKind::drep;
        case CmKind::sidr_req: return reply == CmKind::sidr_rep;
        case CmKind::lap: return reply == CmKind::apr;
        default: return false;
    }
}

/// For a message whose REQ the capture does not hold.
bool is_from_passive_side(const CmMessage& message) {
    if (const auto subject = message.get(CmRej::subject)) return subject == CmSubject::req;
    if (const auto subject = message.get(CmMra::subject)) return subject == CmSubject::req;
    return message.kind == CmKind::rep || message.kind == CmKind::sidr_rep;
}

/// Whether a message that matches no attempt shows enough to stand for one.
bool can_begin_attempt(const CmMessage& message) {
    return is_request(message.kind) || is_from_passive_side(message) || message.kind == CmKind::rej;
}

}  // namespace

Owner CmTracker::follow(const Observed& on, const CmMessage& message, bool damaged, std::vector<Finding>& out) {
    End sender = find_sender(on, message);
    if (sender.attempt == nullptr) {
        if (!can_begin_attempt(message)) {
            // A DREQ names its recipient's QP, which finds a connection that began before the capture.
            const auto qpn = message.get(CmDreq::remote_qpn);
            const Flow* flow = qpn ? table_.find({on.packet.source, on.packet.destination, *qpn}) : nullptr;
            if (flow == nullptr || !flow->connection) return {};
            attempts_.push_back({.connection = &table_[*flow->connection]});
            sender = {&attempts_.back(), attempts_.back().connection->flows[0] == flow ? 0U : 1U};
        } else {
            sender = begin(on, message);
        }
    }
    if (message.kind != CmKind::sidr_rep) ends_[{message.local_id, on.packet.source, on.packet.destination}] = sender;

    Attempt& attempt = *sender.attempt;
    Sent& last = attempt.last.at(sender.index);
    CmProgress& progress = attempt.connection->cm;
    ++progress.packets;
    if (is_request(message.kind)) ++attempt.requests;
    link(sender, on, message.kind);
    if (last.frame != 0 && last.kind == message.kind) {
        if (message.kind == CmKind::rep || is_request(message.kind)) ++progress.resends;
        if (last.damaged) findings_.settle(last.frame, Evidence::dropped);
    } else {
        apply(sender, on, message, out);
    }
    last = {on.frame, message.kind, damaged};
    return {.connection = attempt.connection->id};
}

CmTracker::End CmTracker::find_sender(const Observed& on, const CmMessage& message) {
    const Packet& packet = on.packet;
    if (is_request(message.kind)) {
        const auto found = ends_.find({message.local_id, packet.source, packet.destination});
        if (found == ends_.end()) return {};
        const Attempt& attempt = *found->second.attempt;
        const bool is_repeat =
            found->second.index == 0 && !attempt.is_closed && attempt.requester_qp == message.get(CmReq::qpn);
        return is_repeat ? found->second : End{};
    }
    // A REJ may have no ID of its own, and a SIDR_REP only repeats the request's.
    const CommunicationId theirs = message.is_sidr() ? message.local_id : message.remote_id;
    if (const auto found = ends_.find({theirs, packet.destination, packet.source});
        found != ends_.end() && theirs != CommunicationId{}) {
        return {found->second.attempt, 1 - found->second.index};
    }
    const auto found = ends_.find({message.local_id, packet.source, packet.destination});
    return found != ends_.end() && message.local_id != CommunicationId{} ? found->second : End{};
}

CmTracker::End CmTracker::begin(const Observed& on, const CmMessage& message) {
    const Packet& packet = on.packet;
    const Service service =
        message.is_sidr() ? Service::ud : service_of(message.get(CmReq::transport).value_or(CmTransport::rc));
    const bool is_passive = is_from_passive_side(message);
    Connection& connection = is_passive ? table_.add_connection(service, packet.destination, packet.source, on.frame)
                                        : table_.add_connection(service, packet.source, packet.destination, on.frame);
    connection.cm.seen = true;
    attempts_.push_back({.connection = &connection, .requested_at = on.time});
    return {&attempts_.back(), is_passive ? 1U : 0U};
}

void CmTracker::link(const End& sender, const Observed& on, CmKind kind) {
    const Sent& theirs = sender.attempt->last.at(1 - sender.index);
    if (theirs.frame == 0 || !answers(kind, theirs.kind) || sender.attempt->last.at(sender.index).frame > theirs.frame)
        return;
    sink_.answered(theirs.frame, on.frame);
    if (theirs.damaged) findings_.settle(theirs.frame, Evidence::accepted);
}

void CmTracker::apply(const End& sender, const Observed& on, const CmMessage& message, std::vector<Finding>& out) {
    Attempt& attempt = *sender.attempt;
    Connection& connection = *attempt.connection;
    switch (message.kind) {
        case CmKind::req:
            if (attempt.requests > 1) break;
            attempt.requester_qp = message.get(CmReq::qpn);
            attempt.mtu = message.get(CmReq::path_mtu);
            attempt.pkey = message.get(CmReq::pkey);
            if (const auto req = message.as<CmReq>()) attempt.reason_due = rules::reason_due_for_gids(on.packet, *req);
            announce(sender, attempt.requester_qp, message.get(CmReq::starting_psn), on.frame);
            break;
        case CmKind::rep: {
            const auto xrc_target = connection.service == Service::xrc ? message.get(CmRep::eecn) : std::nullopt;
            const auto qpn = xrc_target ? std::optional{Qpn{*xrc_target}} : message.get(CmRep::qpn);
            announce(sender, qpn, message.get(CmRep::starting_psn), on.frame);
            break;
        }
        case CmKind::rej: reject(sender, on, message, out); break;
        case CmKind::dreq:
        case CmKind::drep:
            attempt.is_closed = true;
            flows_.close(connection);
            break;
        default: break;
    }
}

void CmTracker::reject(const End& sender, const Observed& on, const CmMessage& message, std::vector<Finding>& out) {
    const Attempt& attempt = *sender.attempt;
    Connection& connection = *attempt.connection;
    const auto reason = message.get(CmRej::reason);
    connection.cm.rejection = on.frame;
    connection.cm.reason = reason;
    flows_.abandon(connection);

    Particulars particulars{.place = CmRej::reason.within(on.packet.payload_at() + MadHeader::size),
                            .seen = reason ? std::optional{raw(*reason)} : std::nullopt,
                            .related = connection.first_frame == on.frame ? 0 : connection.first_frame};
    out.push_back(make_finding(rules::cm_rejected, on, particulars));
    if (reason != RejectReason::consumer || sender.index == 0 || !attempt.reason_due) return;
    particulars.expected = raw(*attempt.reason_due);
    out.push_back(make_finding(rules::cm_reject_reason, on, particulars));
}

/// The QPN and PSN in a message are those that its sender will receive with.
void CmTracker::announce(const End& sender, std::optional<Qpn> qpn, std::optional<Psn> psn, FrameNumber frame) {
    const Attempt& attempt = *sender.attempt;
    Connection& connection = *attempt.connection;
    const Flow* known = connection.flows.at(1 - sender.index);
    if (!qpn || (known != nullptr && known->announced_in != 0)) return;

    Flow& flow = flows_.announce(connection, 1 - sender.index, *qpn, psn, frame);
    if (attempt.mtu && is_valid(*attempt.mtu) && !flow.payload_sizes.is_stated())
        flow.payload_sizes.state(*attempt.mtu, connection.first_frame);
    if (attempt.pkey && is_valid(*attempt.pkey)) {
        // The REQ gives the partition, but not who is a full member.
        flow.peer_pkey = PKey{static_cast<std::uint16_t>(raw(*attempt.pkey) | 0x8000)};
        flow.peer_pkey_frame = connection.first_frame;
    }
}

void CmTracker::finish() {
    for (const Attempt& attempt : attempts_) {
        Connection& connection = *attempt.connection;
        const bool went_on = attempt.last[1].frame != 0 || attempt.last[0].kind == CmKind::rtu || attempt.is_closed;
        if (attempt.requests < unanswered_sends || went_on) continue;
        connection.cm.unanswered_request = connection.first_frame;
        findings_.raise({.rule = &rules::request_unanswered,
                         .severity = rules::request_unanswered.severity,
                         .frame = connection.first_frame,
                         .time = attempt.requested_at,
                         .seen = attempt.requests,
                         .subject = "connection request"},
                        {.connection = connection.id});
    }
}

}  // namespace rdmascope
