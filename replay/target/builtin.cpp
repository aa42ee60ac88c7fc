#include "replay/target/builtin.hpp"

namespace rdmascope::replay {
namespace {

/// One ACK can complete all that a QP has in flight.
constexpr std::uint32_t completion_entries = (1 << 16) - 1;

/// The address lies behind an empty and an unreadable entry, as on a host whose addresses have changed.
Port port_for(const Host& host, std::vector<PKey> pkeys) {
    const std::vector<GidEntry> entries{{}, {.gid = host.address, .is_readable = false}, {.gid = host.address}};
    return {.mac = host.mac, .guid = load_be(host.mac), .gids = GidTable{entries}, .pkeys = std::move(pkeys)};
}

Done done_if(PostResult result) {
    return {.failure = result == PostResult::posted ? "" : std::string{to_string(result)}};
}

}  // namespace

BuiltinTarget::BuiltinTarget(const Hosts& hosts, std::vector<PKey> pkeys, std::uint32_t seed)
    : device_{port_for(hosts.peer, std::move(pkeys)), seed},
      route_{device_.port().gids.find(hosts.peer.address, GidType::roce_v2).value_or(0), hosts.ours.address,
             hosts.ours.mac},
      completions_{device_.create_completion_queue(completion_entries)} {}

void BuiltinTarget::submit(const Command& command) {
    done_.push_back(std::visit([this](const auto& which) { return run(which); }, command));
}

std::optional<Report> BuiltinTarget::poll() {
    answer_requests();
    if (!done_.empty()) {
        Done done = std::move(done_.front());
        done_.pop_front();
        return done;
    }
    if (completions_.empty()) return std::nullopt;
    Completion completion = completions_.pop();
    const Work& work = work_.at(completion.id);
    device_.memory().invalidate(work.buffer);
    completion.id = work.id;
    return Completed{work.channel, completion};
}

void BuiltinTarget::answer_requests() {
    while (const auto event = device_.cm().poll_event()) {
        const auto found = answers_.find(event->remote_qp);
        if (event->kind != CmEvent::Kind::requested || found == answers_.end()) continue;
        const AnswerRequest& answer = found->second;
        if (answer.reject) {
            device_.cm().reject(event->id, *answer.reject, answer.options.private_data);
        } else if (device_.cm().accept(event->id, *qps_.at(answer.channel), answer.options)) {
            connections_[answer.channel] = event->id;
        }
    }
}

Done BuiltinTarget::run(const CreateQp& command) {
    QueuePair& qp = device_.create_qp(command.config, completions_, completions_);
    qps_[command.channel] = &qp;
    return {.qpn = qp.qpn()};
}

Done BuiltinTarget::run(const ConnectQp& command) {
    constexpr std::uint8_t deepest = 255;
    const QpPath path{.route = route_,
                      .remote_qp = command.remote_qp,
                      .receive_psn = device_.choose_psn(),
                      .send_psn = device_.choose_psn(),
                      .mtu = command.mtu,
                      .initiator_depth = deepest,
                      .responder_resources = deepest};
    qps_.at(command.channel)->connect(path);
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
    connections_[command.channel] =
        device_.cm().connect(*qps_.at(command.channel), route_, command.service, command.options);
    return {};
}

Done BuiltinTarget::run(const AnswerRequest& command) {
    answers_[command.remote_qp] = command;
    return {};
}

Done BuiltinTarget::run(const Disconnect& command) {
    if (const auto found = connections_.find(command.channel); found != connections_.end())
        device_.cm().disconnect(found->second);
    return {};
}

Done BuiltinTarget::run(const RegisterRegion& command) {
    return {.region = regions_[command.region] =
                device_.memory().register_region(command.length, command.access, command.page_offset)};
}

Done BuiltinTarget::run(const WriteMemory& command) {
    const MemoryRange& whole = regions_.at(command.region);
    const MemoryRange range{whole.address + command.offset, whole.key, command.data.size()};
    Region* region = device_.memory().find(range, Access::none);
    if (region == nullptr) return {.failure = "the range is not registered"};
    region->write(range.address, command.data);
    return {};
}

Done BuiltinTarget::run(const PostReceive& command) {
    return done_if(
        qps_.at(command.channel)->post_receive(std::array{add_work(command.channel, command.id, command.length)}));
}

Done BuiltinTarget::run(const PostSend& command) {
    SendRequest request = command.request;
    const auto [id, buffer] = add_work(command.channel, request.id, request.local.length);
    request.id = id;
    request.local = buffer;
    request.route = route_;
    device_.memory().find(buffer, Access::none)->write(buffer.address, clip(command.data, 0, buffer.length));
    return done_if(device_.post_send(*qps_.at(command.channel), std::array{request}));
}

/// Gives a work request its own buffer, which lasts until it completes.
ReceiveRequest BuiltinTarget::add_work(ChannelId channel, std::uint64_t id, std::uint64_t length) {
    const MemoryRange buffer = device_.memory().register_region(length, Access::local_write);
    work_.push_back({channel, id, buffer.key});
    return {work_.size() - 1, buffer};
}

}  // namespace rdmascope::replay
