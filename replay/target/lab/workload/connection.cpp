#include "replay/target/lab/workload/connection.hpp"

#include <unistd.h>

#include <iostream>

namespace workload {
namespace {

constexpr const char* service = "7471";

Endpoint endpoint_at(const char* host, int flags) {
    const rdma_addrinfo hints{.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
    rdma_addrinfo* found = nullptr;
    if (rdma_getaddrinfo(host, service, &hints, &found) != 0)
        throw std::runtime_error{std::string{host} + " is not an address"};
    const Handle<rdma_addrinfo, rdma_freeaddrinfo> address{found};
    rdma_cm_id* id = nullptr;
    check(rdma_create_ep(&id, address.get(), nullptr, nullptr), "rdma_create_ep");
    return Endpoint{id};
}

}  // namespace

Endpoint listen_for_clients() {
    Endpoint listener = endpoint_at("0.0.0.0", RAI_PASSIVE);
    check(rdma_listen(listener.get(), 1), "rdma_listen");
    return listener;
}

Endpoint next_client_of(const Endpoint& listener) {
    rdma_cm_id* id = nullptr;
    check(rdma_get_request(listener.get(), &id), "rdma_get_request");
    return Endpoint{id};
}

Endpoint route_to(const char* server) {
    return endpoint_at(server, 0);
}

Connection::Connection(Endpoint endpoint, Abilities abilities) : endpoint_{std::move(endpoint)} {
    ibv_qp_init_attr_ex wanted{
        .cap = {.max_send_wr = 1, .max_recv_wr = receives, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | abilities.operations};
    check(rdma_create_qp_ex(endpoint_.get(), &wanted), "rdma_create_qp_ex");
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | abilities.access;
    region_.reset(made(ibv_reg_mr(endpoint_->pd, slots_.data(), sizeof slots_, access), "ibv_reg_mr"));

    for (std::size_t slot = 0; slot < receives; ++slot) {
        ibv_sge room{reinterpret_cast<std::uintptr_t>(slots_.at(slot).data()), slot_size, region_->lkey};
        ibv_recv_wr request{.wr_id = slot, .sg_list = &room, .num_sge = 1};
        ibv_recv_wr* refused = nullptr;
        check(ibv_post_recv(endpoint_->qp, &request, &refused), "ibv_post_recv");
    }
}

void Connection::accept() {
    check(rdma_accept(endpoint_.get(), nullptr), "rdma_accept");
}

void Connection::connect() {
    check(rdma_connect(endpoint_.get(), nullptr), "rdma_connect");
}

void Connection::disconnect() {
    check(rdma_disconnect(endpoint_.get()), "rdma_disconnect");
}

void Connection::await_disconnect() {
    for (bool is_over = false; !is_over;) {
        rdma_cm_event* event = nullptr;
        check(rdma_get_cm_event(endpoint_->channel, &event), "rdma_get_cm_event");
        is_over = event->event == RDMA_CM_EVENT_DISCONNECTED;
        rdma_ack_cm_event(event);
    }
}

ibv_wc Connection::await_success(ibv_cq* queue) {
    ibv_wc completion{};
    while (ibv_poll_cq(queue, 1, &completion) == 0) usleep(100);
    if (completion.status != IBV_WC_SUCCESS) throw std::runtime_error{ibv_wc_status_str(completion.status)};
    return completion;
}

std::span<const std::uint8_t> Connection::await_message() {
    const ibv_wc completion = await_success(endpoint_->recv_cq);
    return std::span{slots_.at(completion.wr_id)}.first(completion.byte_len);
}

void Connection::print_receives() {
    for (ibv_wc it{}; ibv_poll_cq(endpoint_->recv_cq, 1, &it) == 1 && it.status == IBV_WC_SUCCESS;) {
        std::cout << "received " << it.byte_len << " bytes";
        if ((it.wc_flags & IBV_WC_WITH_IMM) != 0) std::cout << ", with the immediate " << be32toh(it.imm_data);
        std::cout << '\n';
    }
}

}  // namespace workload
