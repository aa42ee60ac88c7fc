#include "replay/target/lab/workload/operations.hpp"

#include <cstring>
#include <iostream>
#include <numeric>

namespace workload {
namespace {

constexpr std::uint32_t one_packet = 64;
constexpr std::uint32_t three_packets = 2321;  ///< at a path MTU of 1024, and the last is padded

void plain_write(Connection& connection, const Offer& offer, std::uint32_t length) {
    connection.perform([&](ibv_qp_ex* qp) { ibv_wr_rdma_write(qp, offer.key, offer.address); }, length);
}

void with_immediates(Connection& connection, const Offer& offer) {
    for (const std::uint32_t length : {one_packet, three_packets}) {
        const std::uint32_t immediate = htobe32(length);
        connection.perform([&](ibv_qp_ex* qp) { ibv_wr_rdma_write_imm(qp, offer.key, offer.address, immediate); },
                           length);
        connection.perform([&](ibv_qp_ex* qp) { ibv_wr_send_imm(qp, immediate); }, length);
    }
}

/// As a storage target does: the data, and then a reply that takes the key back.
void write_and_invalidate(Connection& connection, const Offer& offer) {
    plain_write(connection, offer, three_packets);
    connection.perform([&](ibv_qp_ex* qp) { ibv_wr_send_inv(qp, offer.key); }, one_packet);
}

void write_after_invalidating(Connection& connection, const Offer& offer) {
    write_and_invalidate(connection, offer);
    plain_write(connection, offer, one_packet);
}

/// The server's memory allows remote WRITEs only.
void read_without_the_right(Connection& connection, const Offer& offer) {
    plain_write(connection, offer, three_packets);
    connection.perform([&](ibv_qp_ex* qp) { ibv_wr_rdma_read(qp, offer.key, offer.address); }, three_packets);
}

void add_without_the_right(Connection& connection, const Offer& offer) {
    plain_write(connection, offer, one_packet);
    connection.perform([&](ibv_qp_ex* qp) { ibv_wr_atomic_fetch_add(qp, offer.key, offer.address, 1); },
                       sizeof(std::uint64_t));
}

/// As a log does: a record, and then the pointer that makes it count.
void write_and_commit(Connection& connection, const Offer& offer) {
    plain_write(connection, offer, three_packets);
    for (const std::uint64_t pointer : {one_packet, three_packets})
        connection.perform([&](ibv_qp_ex* qp) { ibv_wr_atomic_write(qp, offer.key, offer.address, &pointer); });
}

#ifdef VERBS_HAVE_FLUSH
void write_and_flush(Connection& connection, const Offer& offer) {
    for (const ibv_selectivity_level level : {IBV_FLUSH_RANGE, IBV_FLUSH_MR}) {
        plain_write(connection, offer, three_packets);
        connection.perform(
            [&](ibv_qp_ex* qp) { ibv_wr_flush(qp, offer.key, offer.address, three_packets, IBV_FLUSH_GLOBAL, level); });
    }
}
#endif

constexpr Abilities windows{IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV, IBV_ACCESS_MW_BIND};

constexpr std::array all_operations{
    Operation{"immediate", {IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_SEND_WITH_IMM}, with_immediates},
    Operation{"invalidate", windows, write_and_invalidate},
    Operation{"stale-key", windows, write_after_invalidating},
    Operation{"forbidden-read", {IBV_QP_EX_WITH_RDMA_READ}, read_without_the_right},
    Operation{"forbidden-atomic", {IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD}, add_without_the_right},
    Operation{"atomic-write", {IBV_QP_EX_WITH_ATOMIC_WRITE}, write_and_commit},
#ifdef VERBS_HAVE_FLUSH
    Operation{"flush", {IBV_QP_EX_WITH_FLUSH, IBV_ACCESS_FLUSH_GLOBAL}, write_and_flush},
#endif
};

/// A SEND can invalidate the key of a window, but not that of a program's region.
Handle<ibv_mw, ibv_dealloc_mw> put_behind_a_window(Connection& connection, Offer& offer) {
    Handle<ibv_mw, ibv_dealloc_mw> window{made(ibv_alloc_mw(connection.region()->pd, IBV_MW_TYPE_2), "ibv_alloc_mw")};
    const ibv_mw_bind_info view{connection.region(), offer.address, offer.length, IBV_ACCESS_REMOTE_WRITE};
    offer.key = ibv_inc_rkey(window->rkey);
    connection.perform([&](ibv_qp_ex* qp) { ibv_wr_bind_mw(qp, window.get(), offer.key, &view); });
    return window;
}

}  // namespace

std::span<const Operation> operations() {
    return all_operations;
}

void serve(const Operation& operation) {
    const Endpoint listener = listen_for_clients();
    Connection connection{next_client_of(listener), operation.abilities};
    connection.accept();

    const std::span<std::uint8_t> memory = connection.data();
    Offer offer{reinterpret_cast<std::uintptr_t>(memory.data()), connection.region()->rkey, Connection::slot_size};
    const bool needs_window = (operation.abilities.access & IBV_ACCESS_MW_BIND) != 0;
    const auto window = needs_window ? put_behind_a_window(connection, offer) : nullptr;
    std::memcpy(memory.data(), &offer, sizeof offer);
    connection.perform(ibv_wr_send, sizeof offer);

    connection.await_disconnect();
    connection.print_receives();
    std::uint64_t first_word = 0;
    std::memcpy(&first_word, memory.data(), sizeof first_word);
    std::cout << "the memory starts with 0x" << std::hex << first_word << '\n';
    connection.disconnect();
}

void call(const Operation& operation, const char* server) {
    Connection connection{route_to(server), operation.abilities};
    connection.connect();

    const auto message = connection.await_message();
    Offer offer;
    if (message.size() != sizeof offer) throw std::runtime_error{"the server offers no memory"};
    std::memcpy(&offer, message.data(), sizeof offer);
    std::iota(connection.data().begin(), connection.data().end(), std::uint8_t{0});
    operation.perform(connection, offer);
    connection.disconnect();
}

}  // namespace workload
