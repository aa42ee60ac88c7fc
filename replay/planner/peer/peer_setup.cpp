#include "replay/planner/peer/peer_setup.hpp"

namespace rdmascope::replay {
namespace {

template <typename Message>
std::optional<View<Message>> view_of(const QpPacket* packet) {
    const auto message = packet != nullptr ? packet->body.cm() : std::nullopt;
    return message ? message->as<Message>() : std::nullopt;
}

/// The CM layer rejects a REQ for these reasons without asking the application. If the target's does not, the replay
/// must show that.
bool is_for_the_cm_layer(RejectReason reason) {
    using enum RejectReason;
    constexpr std::array reasons{invalid_service_id,    invalid_transport, stale_connection,          invalid_gid,
                                 invalid_alternate_gid, invalid_mtu,       unsupported_class_version, invalid_pkey};
    return std::ranges::find(reasons, reason) != reasons.end();
}

Connect connect_like(const QpTrace& qp, View<CmReq> req) {
    // Linux leaves the retry count zero for XRC, whose passive side sends no requests.
    const bool lacks_retry_count = qp.channel.service == Service::xrc && req[CmReq::retry_count] == 0;
    return {qp.id,
            req[CmReq::service_id],
            {.responder_resources = req[CmReq::responder_resources],
             .initiator_depth = req[CmReq::initiator_depth],
             .rnr_retry_count = req[CmReq::rnr_retry_count],
             .private_data = to_vector(req[CmReq::private_data]),
             .mtu = qp.channel.mtu,
             .retry_count = lacks_retry_count ? max_retry_count : req[CmReq::retry_count],
             .ack_timeout = path_of(req, CmReq::primary_path)[CmPath::ack_timeout]}};
}

std::vector<Command> await_request(const QpTrace& qp, View<CmReq> req) {
    const auto rep = view_of<CmRep>(qp.find_cm(CmKind::rep, peers));
    const auto rej = rep ? std::nullopt : view_of<CmRej>(qp.find_cm(CmKind::rej, peers));
    const auto reason = rej ? std::optional{(*rej)[CmRej::reason]} : std::nullopt;

    // If the peer refused an alternate path to its own address, it supports no alternate path at all.
    const bool refuses_alternate_paths =
        reason == RejectReason::invalid_alternate_gid &&
        remote_gid_of(req, CmReq::alternate_path) == remote_gid_of(req, CmReq::primary_path);
    std::vector<Command> commands{
        Listen{req[CmReq::service_id], reason != RejectReason::invalid_service_id, {!refuses_alternate_paths}}};

    AnswerRequest answer{qp.id, req[CmReq::service_id], qp.channel.our_qp};
    if (rep) {
        answer.options = {.responder_resources = (*rep)[CmRep::responder_resources],
                          .initiator_depth = (*rep)[CmRep::initiator_depth],
                          .rnr_retry_count = (*rep)[CmRep::rnr_retry_count],
                          .private_data = to_vector((*rep)[CmRep::private_data])};
    } else if (rej && reason && !is_for_the_cm_layer(*reason)) {
        answer.reject = reason;
        answer.options.private_data = to_vector((*rej)[CmRej::private_data]);
    }
    if (rep || rej) commands.emplace_back(answer);
    return commands;
}

std::vector<Command> await_sidr_request(const QpTrace& qp, View<CmSidrReq> req) {
    const ServiceId service = req[CmSidrReq::service_id];
    const auto rep = view_of<CmSidrRep>(qp.find_cm(CmKind::sidr_rep, peers));
    if (!rep) return {Listen{service}};
    const SidrStatus status{(*rep)[CmSidrRep::status]};
    if (status == SidrStatus::unsupported_service) return {Listen{service, false}};
    return {
        Listen{service},
        AnswerRequest{.channel = qp.id,
                      .service = service,
                      .options = {.private_data = to_vector((*rep)[CmSidrRep::private_data])},
                      .reject = status == SidrStatus::success ? std::nullopt : std::optional{RejectReason::consumer}}};
}

}  // namespace

QpConfig peer_qp_config(const QpTrace& qp) {
    QpConfig config{.service = qp.channel.service, .ordering = qp.channel.ordering, .xrc_srqs = qp.channel.xrc_srqs};
    const auto first_from = [&](bool sender) {
        const auto found = std::ranges::find_if(qp.packets, [&](const QpPacket& packet) {
            return packet.is(Role::request, sender) || packet.is(Role::response, sender);
        });
        return found == qp.packets.end() ? nullptr : &found->headers();
    };
    const Headers* from_us = first_from(ours);
    const Headers* from_peer = first_from(peers);
    if (from_peer != nullptr) {
        config.pkey = from_peer->pkey;
        config.qkey = from_peer->qkey;
    } else if (const auto req = view_of<CmReq>(qp.find_cm(CmKind::req))) {
        config.pkey = (*req)[CmReq::pkey];
    } else if (from_us != nullptr && !qp.channel.is_reliable()) {
        // Without ACKs, silence does not mean that the peer dropped our packets.
        config.pkey = as_full_member(from_us->pkey);
    }
    if (from_us != nullptr) config.qkey = from_us->qkey;
    return config;
}

std::optional<std::uint8_t> ack_timeout_without_cm(const Trace& trace, PeerKind peer) {
    // A real device keeps its own, which allows for the time that a replay takes to respond.
    if (peer != PeerKind::builtin) return std::nullopt;
    std::uint8_t longest = 0;
    for (const ConnectionSummary& connection : trace.connections)
        longest = std::max(longest, trace.peers_end(connection).agreed.ack_timeout.value_or(0));
    return longest != 0 && longest < QpPath{}.ack_timeout ? std::optional{longest} : std::nullopt;
}

std::vector<Command> commands_before(const QpTrace& qp, const QpPacket& message) {
    if (const auto req = view_of<CmReq>(&message)) {
        return message.is_ours ? await_request(qp, *req) : std::vector<Command>{connect_like(qp, *req)};
    }
    if (const auto req = view_of<CmSidrReq>(&message)) {
        if (message.is_ours) return await_sidr_request(qp, *req);
        return {Connect{
            qp.id, (*req)[CmSidrReq::service_id], {.private_data = to_vector((*req)[CmSidrReq::private_data])}}};
    }
    if (message.is_cm(CmKind::dreq) && !message.is_ours) return {Disconnect{qp.id}};
    return {};
}

}  // namespace rdmascope::replay
