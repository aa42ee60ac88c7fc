#include "agent/verbs_target.hpp"

#include <bit>
#include <random>

namespace rdmascope::agent {
namespace {

using namespace replay;

constexpr std::uint32_t completion_entries = (1 << 15) - 1;

/// 268 ms: the player answers at the speed of software.
constexpr std::uint8_t ack_timeout = 16;

unsigned verbs_flags(Access access) {
    const auto flag_if = [&](Access right, unsigned flag) { return (access | right) == access ? flag : 0; };
    return flag_if(Access::remote_write, IBV_ACCESS_REMOTE_WRITE) |
           flag_if(Access::remote_read, IBV_ACCESS_REMOTE_READ) |
           flag_if(Access::remote_atomic, IBV_ACCESS_REMOTE_ATOMIC);
}

ibv_wr_opcode opcode_for(const SendRequest& request) {
    switch (request.operation) {
        case Operation::send:
            if (request.invalidate) return IBV_WR_SEND_WITH_INV;
            return request.immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
        case Operation::write: return request.immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
        case Operation::read: return IBV_WR_RDMA_READ;
        case Operation::compare_swap: return IBV_WR_ATOMIC_CMP_AND_SWP;
        case Operation::fetch_add: return IBV_WR_ATOMIC_FETCH_AND_ADD;
        default: throw std::runtime_error{"the agent cannot post this operation"};
    }
}

void post(ibv_qp* qp, ibv_send_wr request) {
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(qp, &request, &refused), "ibv_post_send");
}

Completion filled_in(Completion completion, const ibv_wc& entry) {
    completion.qpn = Qpn{entry.qp_num};
    completion.status = static_cast<CompletionStatus>(entry.status);
    if (entry.status != IBV_WC_SUCCESS) completion.length = 0;
    if (entry.status != IBV_WC_SUCCESS || !completion.is_receive) return completion;
    completion.operation = entry.opcode == IBV_WC_RECV_RDMA_WITH_IMM ? Operation::write : Operation::send;
    completion.length = entry.byte_len;
    if ((entry.wc_flags & IBV_WC_WITH_IMM) != 0) completion.immediate = be32toh(entry.imm_data);
    if ((entry.wc_flags & IBV_WC_WITH_INV) != 0) completion.invalidated = MemoryKey{entry.invalidated_rkey};
    return completion;
}

}  // namespace

VerbsTarget::VerbsTarget(const Gid& own, const Gid& player)
    : adapter_{own, player},
      wake_up_{made(ibv_create_comp_channel(adapter_.context()), "ibv_create_comp_channel")},
      completions_{made(
          ibv_create_cq(adapter_.context(), static_cast<int>(std::min(completion_entries, adapter_.max_completions())),
                        nullptr, wake_up_.get(), 0),
          "ibv_create_cq")} {
    make_non_blocking(wake_up_->fd);
    make_non_blocking(adapter_.context()->async_fd);
    check(ibv_req_notify_cq(completions_.get(), 0), "ibv_req_notify_cq");
}

void VerbsTarget::submit(const Command& command) {
    try {
        reports_.emplace_back(std::visit([this](const auto& which) { return run(which); }, command));
    } catch (const std::exception& error) {
        reports_.emplace_back(Done{.failure = error.what()});
    }
}

std::optional<Report> VerbsTarget::poll() {
    if (auto report = take_oldest(reports_)) return report;
    if (auto report = poll_completion()) return report;
    if (auto event = connections_ ? connections_->poll() : std::nullopt) return event;
    if (auto event = mads_ ? mads_->poll() : std::nullopt) return event;
    return poll_device_event();
}

void VerbsTarget::add_to(WaitList& list) const {
    list.push_back(readable(wake_up_->fd));
    list.push_back(readable(adapter_.context()->async_fd));
    if (connections_) list.push_back(readable(connections_->descriptor()));
    if (mads_) list.push_back(readable(mads_->descriptor()));
}

std::optional<Report> VerbsTarget::poll_completion() {
    ibv_cq* queue = nullptr;
    if (void* context = nullptr; ibv_get_cq_event(wake_up_.get(), &queue, &context) == 0) {
        ibv_ack_cq_events(queue, 1);
        check(ibv_req_notify_cq(queue, 0), "ibv_req_notify_cq");
    }
    for (ibv_wc entry{}; ibv_poll_cq(completions_.get(), 1, &entry) == 1;) {
        auto work = work_.extract(entry.wr_id);
        if (!work) continue;  // a window's binding, which was flushed
        auto& [channel, outline, buffer] = work.mapped();
        spare_buffers_.emplace(buffer.bytes().size(), std::move(buffer));
        return Completed{channel, filled_in(outline, entry)};
    }
    return std::nullopt;
}

std::optional<Report> VerbsTarget::poll_device_event() const {
    for (ibv_async_event event{}; ibv_get_async_event(adapter_.context(), &event) == 0;) {
        ibv_ack_async_event(&event);
        const ibv_event_type type = event.event_type;
        if (type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_DEVICE_FATAL)
            throw std::runtime_error{ibv_event_type_str(type)};
        if (type != IBV_EVENT_QP_FATAL && type != IBV_EVENT_QP_REQ_ERR && type != IBV_EVENT_QP_ACCESS_ERR) continue;
        const auto qp = std::ranges::find(qps_, event.element.qp, [](const auto& entry) { return entry.second.get(); });
        if (qp != qps_.end()) return Event{qp->first, std::string{"QP in error: "} + ibv_event_type_str(type)};
    }
    return std::nullopt;
}

Connections& VerbsTarget::connections() {
    return connections_ ? *connections_ : connections_.emplace(adapter_, qps_, answers_);
}

MadPort& VerbsTarget::mads() {
    return mads_ ? *mads_ : mads_.emplace(adapter_, answers_);
}

Done VerbsTarget::run(const CreateQp& command) {
    const QpHandle& qp = qps_[command.channel] = adapter_.create_qp(command.config, completions_.get());
    const PKey pkey = adapter_.pkey_for(command.config.pkey).first;
    return {.qpn = Qpn{qp->qp_num}, .pkey = pkey != command.config.pkey ? std::optional{pkey} : std::nullopt};
}

Done VerbsTarget::run(const ConnectQp& command) {
    std::random_device random;
    const Done done{.send_psn = Psn{random()}, .receive_psn = Psn{random()}};
    adapter_.connect(qps_.at(command.channel).get(), {.path_mtu = static_cast<ibv_mtu>(command.mtu),
                                                      .rq_psn = done.receive_psn.value(),
                                                      .sq_psn = done.send_psn.value(),
                                                      .dest_qp_num = raw(command.remote_qp),
                                                      .ah_attr = adapter_.path_to_player(),
                                                      .max_rd_atomic = UINT8_MAX,
                                                      .max_dest_rd_atomic = UINT8_MAX,
                                                      .min_rnr_timer = QpPath{}.rnr_timer,
                                                      .timeout = ack_timeout,
                                                      .retry_cnt = most_retries,
                                                      .rnr_retry = most_retries});
    return done;
}

Done VerbsTarget::run(const Listen& command) {
    connections().listen(command);
    return {};
}

Done VerbsTarget::run(const Connect& command) {
    connections().connect(command);
    return {};
}

Done VerbsTarget::run(const AnswerRequest& command) {
    answers_.add(command, qps_.at(command.channel)->qp_type == IBV_QPT_UD ? Service::ud : Service::rc);
    return {};
}

Done VerbsTarget::run(const Disconnect& command) {
    connections().disconnect(command.channel);
    return {};
}

/// User space can have only a window's key invalidated.
Done VerbsTarget::run(const RegisterRegion& command) {
    const unsigned access = verbs_flags(command.access);
    const unsigned own_access =
        IBV_ACCESS_LOCAL_WRITE | (command.invalidated_on ? unsigned{IBV_ACCESS_MW_BIND} : access);
    Offer offer{Buffer{adapter_.domain(), command.length, own_access, command.page_offset}};
    MemoryRange range{offer.buffer.address(), MemoryKey{offer.buffer.region()->rkey}, command.length};
    if (command.invalidated_on) {
        offer.window.reset(made(ibv_alloc_mw(adapter_.domain(), IBV_MW_TYPE_2), "ibv_alloc_mw"));
        range.key = MemoryKey{ibv_inc_rkey(offer.window->rkey)};
        ibv_send_wr binding{.opcode = IBV_WR_BIND_MW};
        binding.bind_mw = {
            offer.window.get(), raw(range.key), {offer.buffer.region(), range.address, range.length, access}};
        post(qps_.at(*command.invalidated_on).get(), binding);
    }
    offers_.insert_or_assign(command.region, std::move(offer));
    return {.region = range};
}

MutableBytes VerbsTarget::range_of(RegionId region, std::uint64_t offset, std::uint64_t length) const {
    const MutableBytes whole = offers_.at(region).buffer.bytes();
    if (offset > whole.size() || length > whole.size() - offset)
        throw std::runtime_error{"the range is not registered"};
    return whole.subspan(offset, length);
}

Done VerbsTarget::run(const WriteMemory& command) {
    std::ranges::copy(command.data, range_of(command.region, command.offset, command.data.size()).begin());
    return {};
}

Done VerbsTarget::run(const ReadMemory& command) {
    return {.data = to_vector(range_of(command.region, command.offset, command.length))};
}

Done VerbsTarget::run(const SendMad& command) {
    mads().ask(command);
    return {};
}

Done VerbsTarget::run(const AnswerMad& command) {
    mads().serve(command.request);
    answers_.add(command);
    return {};
}

/// Gives a work request a buffer until it completes. Registering is slow, so buffers are used again.
std::pair<std::uint64_t, ibv_sge> VerbsTarget::add_work(ChannelId channel, const Completion& outline) {
    const std::size_t size = std::bit_ceil(std::max<std::size_t>(outline.length, Region::page_size));
    auto spare = spare_buffers_.extract(size);
    Buffer buffer = spare ? std::move(spare.mapped()) : Buffer{adapter_.domain(), size, IBV_ACCESS_LOCAL_WRITE};
    const ibv_sge element{buffer.address(), outline.length, buffer.region()->lkey};
    work_.emplace(++last_work_, Work{channel, outline, std::move(buffer)});
    return {last_work_, element};
}

Done VerbsTarget::run(const PostReceive& command) {
    auto [id, element] = add_work(
        command.channel, {.id = command.id, .is_receive = true, .length = static_cast<std::uint32_t>(command.length)});
    // To some devices an element of length 0 is one of 2 GiB.
    ibv_recv_wr request{.wr_id = id, .sg_list = &element, .num_sge = element.length > 0 ? 1 : 0};
    ibv_recv_wr* refused = nullptr;
    check(ibv_post_recv(qps_.at(command.channel).get(), &request, &refused), "ibv_post_recv");
    return {};
}

Done VerbsTarget::run(const PostSend& command) {
    const SendRequest& wanted = command.request;
    ibv_qp* const qp = qps_.at(command.channel).get();
    auto [id, element] = add_work(
        command.channel,
        {.id = wanted.id, .operation = wanted.operation, .length = static_cast<std::uint32_t>(wanted.local.length)});
    const MutableBytes message = work_.at(id).buffer.bytes().first(element.length);
    std::fill(std::ranges::copy(clip(command.data, 0, message.size()), message.begin()).out, message.end(), 0);

    ibv_send_wr request{.wr_id = id,
                        .sg_list = &element,
                        .num_sge = element.length > 0 ? 1 : 0,
                        .opcode = opcode_for(wanted),
                        .send_flags = IBV_SEND_SIGNALED | (wanted.solicited ? unsigned{IBV_SEND_SOLICITED} : 0)};
    if (wanted.immediate) request.imm_data = htobe32(*wanted.immediate);
    if (wanted.invalidate) request.invalidate_rkey = raw(*wanted.invalidate);
    if (qp->qp_type == IBV_QPT_UD) {
        ibv_ah_attr path = adapter_.path_to_player();
        if (!to_player_) to_player_.reset(made(ibv_create_ah(adapter_.domain(), &path), "ibv_create_ah"));
        request.wr.ud = {to_player_.get(), raw(wanted.remote_qp), raw(wanted.qkey)};
    } else if (wanted.operation == Operation::compare_swap) {
        request.wr.atomic = {wanted.remote_address, wanted.compare, wanted.swap_or_add, raw(wanted.remote_key)};
    } else if (wanted.operation == Operation::fetch_add) {
        request.wr.atomic = {wanted.remote_address, wanted.swap_or_add, 0, raw(wanted.remote_key)};
    } else {
        request.wr.rdma = {wanted.remote_address, raw(wanted.remote_key)};
    }
    post(qp, request);
    return {};
}

}  // namespace rdmascope::agent
