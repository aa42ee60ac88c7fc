#include "replay/serve/server.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"
#include "replay/plan/body.hpp"
#include "replay/serve/refusal.hpp"
#include "replay/target/builtin/builtin.hpp"

namespace rdmascope::replay {
namespace {

using enum LogEntry::Kind;

constexpr std::uint32_t slot_count = 128;
constexpr std::uint32_t greetings_at_once = 64;
constexpr std::uint64_t greeting_id = UINT64_MAX;
constexpr std::size_t max_clients = 4096;
constexpr std::uint32_t completion_entries = (1 << 16) - 1;
constexpr std::uint8_t deepest = 255;
constexpr Access every_right =
    Access::local_write | Access::remote_write | Access::remote_read | Access::remote_atomic | Access::flush;

/// Address, key and length, big-endian, as rping tells them.
ByteVector advertise(const MemoryRange& region) {
    ByteVector data(16);
    store_be(MutableBytes{data}.first(8), region.address);
    store_be(MutableBytes{data}.subspan(8, 4), raw(region.key));
    store_be(MutableBytes{data}.last(4), std::min<std::uint64_t>(region.length, UINT32_MAX));
    return data;
}

}  // namespace

Server::Server(ServeOptions options, std::uint32_t seed)
    : options_{std::move(options)},
      device_{port_for(options_.host, {options_.pkey}), seed},
      completions_{device_.create_completion_queue(completion_entries)} {
    device_.memory().register_at(options_.region, every_right);
    greeting_ = device_.memory().register_region(options_.greeting_size, Access::none);
    for (const Qpn qpn : options_.fixed.qpns) add_client(options_.fixed.service, qpn, options_.fixed.qkey);

    if (options_.port) {
        for (const PortSpace space : {PortSpace::tcp, PortSpace::udp})
            device_.cm().listen(service_at(space, *options_.port));
    } else {
        device_.cm().listen_to_every_service();
    }
    for (std::uint8_t code = 0; code <= raw(MadClass::last_vendor_with_oui); ++code) {
        if (is_vendor_class(MadClass{code})) device_.mads().serve(MadClass{code});
    }
}

Server::Client& Server::add_client(Service service, std::optional<Qpn> qpn, QKey qkey) {
    const QpConfig config{service, slot_count + greetings_at_once, slot_count, options_.pkey, qkey};
    QueuePair& qp = device_.create_qp(config, completions_, completions_, qpn);
    Client& client = clients_[qp.qpn()] = {.qp = &qp,
                                           .slots = device_.memory().register_region(
                                               std::uint64_t{options_.receive_size} * slot_count, Access::local_write),
                                           .greetings_left = service == Service::ud ? 0 : options_.greetings};
    for (std::uint64_t slot = 0; slot < slot_count; ++slot) post_receive(client, slot);
    return client;
}

void Server::on_frame(Time now, Bytes frame) {
    now_ = now;
    const auto packet = decode(LinkType::ethernet, frame);
    if (!packet) {
        if (auto why = explain_other_frame(frame, options_.host)) log(refusal, {}, std::move(*why));
        return;
    }
    ++totals_.received;
    const Envelope envelope = packet->envelope();
    latest_sender_ = {device_.port().gids.find(options_.host.address, GidType::roce_v2).value(), envelope.source,
                      envelope.source_mac};
    connect_fixed(*packet);

    const auto client = clients_.find(packet->dest_qp);
    const QueuePair* qp = client != clients_.end() ? client->second.qp : nullptr;
    const Disposition disposition = device_.on_frame(now, frame);
    if (disposition != Disposition::accepted && disposition != Disposition::duplicate)
        log(refusal, packet->has_bth ? std::optional{packet->dest_qp} : std::nullopt,
            explain_refusal(*packet, disposition, options_, qp));
    if (qp != nullptr) unsettled_.insert(qp->qpn());
    do_work();
}

void Server::connect_fixed(const Packet& packet) {
    const FixedQps& fixed = options_.fixed;
    const auto found = std::ranges::find(fixed.qpns, packet.dest_qp);
    if (found == fixed.qpns.end() || packet.faults.any() || packet.destination != Address{options_.host.address})
        return;
    Client& client = clients_.at(*found);
    if (client.qp->state() != QpState::created) return;
    const Qpn peer_qp = fixed.peer_qpns.at(static_cast<std::size_t>(found - fixed.qpns.begin()));
    client.qp->connect({.route = latest_sender_,
                        .remote_qp = peer_qp,
                        .receive_psn = fixed.receive_psn,
                        .send_psn = fixed.send_psn,
                        .mtu = fixed.mtu,
                        .ack_timeout = 18,  // a second, since the peer may be a simulation
                        .initiator_depth = deepest,
                        .responder_resources = deepest});
    ++totals_.connections;
    log(connection, *found, fmt::format("connected to QP {:#x} of {}", raw(peer_qp), to_string(packet.source)));
    greet(client);
}

void Server::on_timer(Time now) {
    now_ = now;
    device_.on_timer(now);
    do_work();
}

std::optional<ByteVector> Server::poll_transmit(Time now) {
    auto frame = device_.poll_transmit(now);
    do_work();
    while (!frame && !unsettled_.empty()) {
        for (const Qpn qpn : std::exchange(unsettled_, {})) settle(qpn);
        do_work();
        frame = device_.poll_transmit(now);
    }
    if (!frame) return std::nullopt;
    // CM rejects some requests without telling the application.
    if (auto why = explain_reject(*frame)) log(refusal, {}, std::move(*why));
    return frame;
}

void Server::do_work() {
    while (const auto event = device_.cm().poll_event()) on_event(*event);
    while (const auto event = device_.mads().poll_event()) on_event(*event);
    while (!completions_.empty()) on_completion(completions_.pop());
}

void Server::on_event(const CmEvent& event) {
    if (event.kind == CmEvent::Kind::requested) {
        on_request(event);
        return;
    }
    const auto client = event.qpn ? clients_.find(*event.qpn) : clients_.end();
    if (client == clients_.end()) return;
    std::string text = describe(event);
    if (event.kind == CmEvent::Kind::established) {
        ++totals_.connections;
        greet(client->second);
    } else {
        text += ", after " + counted(client->second.messages, "message");
        client->second.is_over = true;
    }
    log(connection, event.qpn, std::move(text));
    unsettled_.insert(client->first);
}

void Server::on_request(const CmEvent& event) {
    const ConnectOptions answer{.private_data = advertise(options_.region)};
    const std::string asked = describe(CmService{event.service});
    if (event.transport == Service::ud) {
        if (!datagram_qp_) datagram_qp_ = add_client(Service::ud, {}, rdma_cm_qkey).qp->qpn();
        device_.cm().accept(event.id, *clients_.at(*datagram_qp_).qp, answer);
        log(connection, datagram_qp_, fmt::format("named to {} by SIDR, for {}", to_string(event.peer), asked));
    } else if (clients_.size() >= max_clients) {
        device_.cm().reject(event.id, RejectReason::no_qp);
    } else {
        Client& client = add_client(event.transport, {});
        client.id = event.id;
        device_.cm().accept(event.id, *client.qp, answer);
        log(connection, client.qp->qpn(),
            fmt::format("accepted QP {:#x} of {}, for {}", raw(event.remote_qp), to_string(event.peer), asked));
    }
}

void Server::on_event(const MadEvent& event) {
    log(event.kind == MadEvent::Kind::request ? message : connection, general_services_qp,
        describe(event_of({}, event.kind, event.mad)));
    const MadMethod method = header_of(event.mad)[MadHeader::method];
    if (event.kind != MadEvent::Kind::request || method == MadMethod::send) return;
    ByteVector response = event.mad;
    Editor<MadHeader>{response}.set(MadHeader::method, response_to(method));
    device_.mads().send(event.route, std::move(response));
}

void Server::on_completion(const Completion& completion) {
    const auto found = clients_.find(completion.qpn);
    if (found == clients_.end()) return;
    Client& client = found->second;
    unsettled_.insert(completion.qpn);
    if (!completion.is_receive) --client.sends_under_way;
    if (completion.status != CompletionStatus::success) {
        if (completion.status != CompletionStatus::flushed && !completion.is_receive)
            log(connection, completion.qpn, fmt::format("our SEND failed: {}", to_string(completion.status)));
    } else if (completion.is_receive) {
        on_message(client, completion);
    } else if (completion.id == greeting_id) {
        greet(client);
    } else {
        post_receive(client, completion.id);
    }
}

void Server::on_message(Client& client, const Completion& completion) {
    ++client.messages;
    ++totals_.messages;
    const std::uint32_t skipped = completion.source_qp ? ud_slot_size : 0;
    const bool is_send = completion.operation == Operation::send;
    log(message, completion.qpn,
        fmt::format("received {}, {}", is_send ? "SEND" : "WRITE with immediate",
                    counted(completion.length - skipped, "byte")));
    if (options_.sinks || !is_send) {
        post_receive(client, completion.id);
        return;
    }
    // A datagram completes within on_frame(), so its sender is the latest.
    post_send(client, {.id = completion.id,
                       .local = {client.slots.address + completion.id * options_.receive_size + skipped,
                                 client.slots.key, completion.length - skipped},
                       .immediate = completion.immediate,
                       .route = latest_sender_,
                       .remote_qp = completion.source_qp.value_or(Qpn{}),
                       .qkey = client.qp->config().qkey});
}

void Server::greet(Client& client) {
    for (; client.greetings_left > 0 && client.sends_under_way < greetings_at_once; --client.greetings_left)
        post_send(client, {.id = greeting_id, .local = greeting_});
}

void Server::post_receive(const Client& client, std::uint64_t slot) {
    const MemoryRange buffer{client.slots.address + slot * options_.receive_size, client.slots.key,
                             options_.receive_size};
    if (const PostResult result = client.qp->post_receive(std::array{ReceiveRequest{slot, buffer}});
        result != PostResult::posted)
        log(connection, client.qp->qpn(), fmt::format("cannot post a receive: {}", to_string(result)));
}

void Server::post_send(Client& client, const SendRequest& request) {
    const PostResult result = device_.post_send(*client.qp, std::array{request});
    client.sends_under_way += result == PostResult::posted ? 1 : 0;
    if (result != PostResult::posted)
        log(connection, client.qp->qpn(), fmt::format("cannot send: {}", to_string(result)));
}

/// Closing a QP any sooner would swallow its last ACK or NAK.
void Server::settle(Qpn qpn) {
    const auto found = clients_.find(qpn);
    if (found == clients_.end()) return;
    const Client client = found->second;
    const bool has_failed = client.qp->state() == QpState::error;
    if (client.id && !client.is_over) {
        const bool is_done = options_.disconnect_after && client.messages >= *options_.disconnect_after &&
                             client.sends_under_way == 0 && client.greetings_left == 0;
        if (has_failed || is_done) device_.cm().disconnect(*client.id);
        return;
    }
    if (!client.id && !has_failed) return;

    const QpConfig config = client.qp->config();
    if (client.id) device_.cm().forget(*client.id);
    device_.destroy_qp(qpn);
    device_.memory().invalidate(client.slots.key);
    clients_.erase(found);
    if (client.id) return;
    add_client(config.service, qpn, config.qkey);
    log(connection, qpn,
        fmt::format("was in error, and is reset: it expects PSN {} again", options_.fixed.receive_psn.value()));
}

void Server::log(LogEntry::Kind kind, std::optional<Qpn> qpn, std::string text) {
    if (kind == refusal) ++totals_.refused;
    log_.push_back({kind, now_, qpn, std::move(text)});
}

}  // namespace rdmascope::replay
