#include "replay/target/builtin/builtin.hpp"

#include "engine/base/prefetch.hpp"

namespace rdmascope::replay {
namespace {

/// One ACK can complete all that a QP has in flight.
constexpr std::uint32_t completion_entries = (1 << 16) - 1;

Done done_if(PostResult result) {
    return result == PostResult::posted ? Done{} : Done{.failure = CommandFailure{std::string{to_string(result)}}};
}

}  // namespace

Port port_for(const Host& host, std::vector<PKey> pkeys) {
    const std::vector<GidEntry> entries{{}, {.gid = host.address, .is_readable = false}, {.gid = host.address}};
    return {.mac = host.mac, .guid = load_be(host.mac), .gids = GidTable{entries}, .pkeys = std::move(pkeys)};
}

BuiltinTarget::BuiltinTarget(const Hosts& hosts, Port port, std::uint32_t seed)
    : device_{std::move(port), seed},
      route_{device_.port().gids.find(hosts.peer.address, GidType::roce_v2).value(), hosts.ours.address,
             hosts.ours.mac},
      completions_{device_.create_completion_queue(completion_entries)} {
    for (const Host& client : hosts.clients()) client_macs_[client.address] = client.mac;
}

Route BuiltinTarget::route_to(const RemoteHost& host) const {
    if (!host) return route_;
    return {route_.gid_index, *host, host->is_multicast() ? multicast_mac_of(*host) : client_macs_.at(*host)};
}

void BuiltinTarget::submit(const Command& command) {
    reports_.emplace_back(std::visit([this](const auto& which) { return run(which); }, command));
}

std::optional<Report> BuiltinTarget::poll() {
    while (const auto event = device_.cm().poll_event()) on_event(*event);
    while (const auto event = device_.mads().poll_event()) on_event(*event);
    if (auto report = take_oldest(reports_)) return report;
    if (!completions_.empty()) return finish_work(completions_.pop());
    for (const ChannelId channel : event_sources_) {
        if (const auto event = qp_of(channel).poll_event()) return event_of(channel, *event);
    }
    return std::nullopt;
}

void BuiltinTarget::prefetch_channel(ChannelId channel) const {
    if (const auto found = qps_.find(channel); found != qps_.end()) prefetch(found->second.qp, sizeof(QueuePair) + 1);
}

/// A receive of an SRQ belongs to the QP that has used it.
Completed BuiltinTarget::finish_work(Completion completion) {
    const ChannelId channel = qp_channels_.at(completion.qpn);
    Completed completed{channel, completion};
    if (qps_.at(channel).is_exact) completed.data = work_.read(completion.id, completion.length);
    completed.completion.id = work_.finish(completion.id);
    return completed;
}

void BuiltinTarget::on_event(const CmEvent& event) {
    if (event.kind == CmEvent::Kind::requested) {
        const auto answer = answers_.to_request(
            event.peer, event.service, event.transport == Service::ud ? std::nullopt : std::optional{event.remote_qp});
        if (!answer) return;
        channels_[event.id] = answer->channel;
        if (answer->reject) {
            device_.cm().reject(event.id, *answer->reject, answer->options.private_data);
        } else if (device_.cm().accept(event.id, qp_of(answer->channel), answer->options)) {
            add_connection(answer->channel, event.id);
        }
    }
    if (const auto channel = channels_.find(event.id); channel != channels_.end())
        reports_.emplace_back(event_of(channel->second, event));
}

/// A replay has no time-wait: Linux accepts a REQ during it, and so a trace may hold one.
void BuiltinTarget::add_connection(ChannelId channel, CommunicationId id) {
    ChannelQp& owner = qps_.at(channel);
    owner.connection = id;
    if (owner.is_exact) device_.cm().use_time_wait(id);
}

void BuiltinTarget::on_event(const MadEvent& event) {
    const bool is_request = event.kind == MadEvent::Kind::request;
    const AnswerMad* answer = answers_.to_mad(event.route.way.destination, event.mad);
    if (is_request && answer != nullptr && !answer->response.empty())
        device_.mads().send(event.route, answer->response);

    // A failure has the headers of what was being sent.
    const bool is_ours =
        !is_request && (event.kind == MadEvent::Kind::response || !has_response_form(header_of(event.mad)));
    const auto begun = transactions_.find({event.route.way.destination, header_of(event.mad)[MadHeader::tid]});
    if (is_ours ? begun == transactions_.end() : answer == nullptr) return;
    reports_.emplace_back(event_of(is_ours ? begun->second : answer->channel, event.kind, event.mad));
}

Done BuiltinTarget::run(const CreateQp& command) {
    CompletionQueue& cq = command.cq ? *cqs_.at(*command.cq) : completions_;
    SharedReceiveQueue* const srq = command.srq ? srqs_.at(*command.srq) : nullptr;
    QueuePair& qp = device_.create_qp(command.config, cq, cq, {}, srq);
    qps_[command.channel] = {&qp, srq, command.is_exact};
    qp_channels_[qp.qpn()] = command.channel;
    if (command.group) device_.attach(qp, *command.group);
    if (command.cq || command.srq) event_sources_.push_back(command.channel);
    return {.qpn = qp.qpn(),
            .send_capacity = static_cast<std::uint32_t>(qp.send_capacity()),
            .receive_capacity = static_cast<std::uint32_t>(qp.receive_capacity())};
}

Done BuiltinTarget::run(const CreateCq& command) {
    const CompletionQueue* cq = cqs_[command.cq] = &device_.create_completion_queue(command.depth);
    return {.capacity = static_cast<std::uint32_t>(cq->capacity())};
}

Done BuiltinTarget::run(const PollCq& command) {
    for (CompletionQueue& cq = *cqs_.at(command.cq); !cq.empty();) reports_.emplace_back(finish_work(cq.pop()));
    return {};
}

Done BuiltinTarget::run(const CreateSrq& command) {
    const SharedReceiveQueue* srq = srqs_[command.srq] = &device_.create_srq(command.depth, command.domain);
    return {.capacity = static_cast<std::uint32_t>(srq->capacity())};
}

Done BuiltinTarget::run(const ArmSrq& command) {
    srqs_.at(command.srq)->arm(command.limit);
    return {};
}

Done BuiltinTarget::run(const QueryQp& command) {
    return {.state = qp_of(command.channel).state()};
}

Done BuiltinTarget::run(const ConnectQp& command) {
    const PathSettings& settings = command.settings;
    const QpPath path{.route = route_to(command.remote_host),
                      .remote_qp = command.remote_qp,
                      .receive_psn = settings.first_psn.value_or(device_.choose_psn()),
                      .send_psn = settings.first_psn.value_or(device_.choose_psn()),
                      .mtu = command.mtu,
                      .ack_timeout = settings.ack_timeout.value_or(QpPath{}.ack_timeout),
                      .retry_count = settings.retry_count,
                      .rnr_retry_count = settings.rnr_retry_count,
                      .rnr_timer = settings.rnr_timer,
                      .initiator_depth = settings.initiator_depth,
                      .responder_resources = settings.responder_resources};
    qp_of(command.channel).connect(path);
    return {.send_psn = path.send_psn, .receive_psn = path.receive_psn};
}

Done BuiltinTarget::run(const Listen& command) {
    if (command.enabled) {
        device_.cm().listen(command.service, command.options);
    } else {
        device_.cm().stop_listening(command.service);
    }
    return {};
}

Done BuiltinTarget::run(const Connect& command) {
    QueuePair& qp = qp_of(command.channel);
    const Route route = route_to(command.remote_host);
    const CommunicationId id =
        qp.config().service == Service::ud
            ? device_.cm().resolve(route, qp.config().pkey, command.service, command.options.private_data)
            : device_.cm().connect(qp, route, command.service, command.options);
    add_connection(command.channel, id);
    channels_[id] = command.channel;
    return {};
}

Done BuiltinTarget::run(const AnswerRequest& command) {
    answers_.add(command, qp_of(command.channel).config().service);
    return {};
}

std::optional<CommunicationId> BuiltinTarget::connection_of(ChannelId channel) const {
    const auto found = qps_.find(channel);
    return found != qps_.end() ? found->second.connection : std::nullopt;
}

Done BuiltinTarget::run(const Disconnect& command) {
    if (const auto id = connection_of(command.channel)) device_.cm().disconnect(*id);
    return {};
}

Done BuiltinTarget::run(const CancelConnect& command) {
    if (const auto id = connection_of(command.channel)) device_.cm().cancel(*id);
    return {};
}

Done BuiltinTarget::run(const RegisterRegion& command) {
    return {.region = regions_[command.region] =
                device_.memory().register_region(command.length, command.access, command.page_offset, command.domain)};
}

Region* BuiltinTarget::find(RegionId region, std::uint64_t offset, std::uint64_t length) {
    const MemoryRange& whole = regions_.at(region);
    return device_.memory().find({whole.address + offset, whole.key, length}, Access::none);
}

Done BuiltinTarget::run(const WriteMemory& command) {
    Region* region = find(command.region, command.offset, command.data.size());
    if (region == nullptr) return {.failure = CommandFailure{"the range is not registered"}};
    region->write(regions_.at(command.region).address + command.offset, command.data);
    return {};
}

Done BuiltinTarget::run(const ReadMemory& command) {
    const Region* region = find(command.region, command.offset, command.length);
    if (region == nullptr) return {.failure = CommandFailure{"the range is not registered"}};
    return {.data = region->read(regions_.at(command.region).address + command.offset, command.length)};
}

Done BuiltinTarget::run(const SendMad& command) {
    const Route route = route_to(command.remote_host);
    transactions_[{route.destination, header_of(command.mad)[MadHeader::tid]}] = command.channel;
    device_.mads().send({route}, command.mad, command.retries);
    return {};
}

Done BuiltinTarget::run(const AnswerMad& command) {
    device_.mads().serve(header_of(command.request)[MadHeader::management_class]);
    answers_.add(command);
    return {};
}

Done BuiltinTarget::run(const PostReceive& command) {
    const ChannelQp& owner = qps_.at(command.channel);
    const ProtectionDomain own = owner.srq != nullptr ? owner.srq->domain() : owner.qp->config().domain;
    const auto use = owner.is_exact || command.has_bad_key ? WorkBuffers::Use::alone : WorkBuffers::Use::discard;
    const ReceiveRequest request = work_.add(command.id, command.length, command.domain.value_or(own), use);
    if (command.has_bad_key) device_.memory().invalidate(request.buffer.key);
    return done_if(owner.srq != nullptr ? owner.srq->post(request) : owner.qp->post_receive(std::array{request}));
}

Done BuiltinTarget::run(const PostSend& command) {
    using enum WorkBuffers::Use;
    const ChannelQp& owner = qps_.at(command.channel);
    const auto usual = command.request.operation == Operation::read ? discard : send;
    const ProtectionDomain domain = command.domain.value_or(owner.qp->config().domain);
    batch_.assign(command.copies, command.request);
    for (SendRequest& request : batch_) {
        const auto [id, buffer] = work_.add(request.id, request.local.length, domain,
                                            owner.is_exact || command.has_bad_key ? alone : usual, command.data);
        request.id = id;
        request.local = buffer;
        request.route = route_to(command.remote_host);
        if (command.has_bad_key) device_.memory().invalidate(buffer.key);
    }
    return done_if(device_.post_send(*owner.qp, batch_));
}

}  // namespace rdmascope::replay
