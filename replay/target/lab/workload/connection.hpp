// One end of a reliable connection through rdma_cm, with one registered buffer. Every call waits, or throws.
#pragma once

#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <span>

#include "replay/target/lab/workload/calls.hpp"

namespace workload {

using Endpoint = Handle<rdma_cm_id, rdma_destroy_ep>;

/// On every IPv4 address.
Endpoint listen_for_clients();
Endpoint next_client_of(const Endpoint& listener);
Endpoint route_to(const char* server);

/// What a connection is to be able to do beyond SEND and WRITE. A kernel refuses what it does not know.
struct Abilities {
    std::uint64_t operations = 0;  ///< ibv_qp_create_send_ops_flags
    unsigned access = 0;           ///< ibv_access_flags
};

class Connection {
public:
    static constexpr std::size_t slot_size = 4096;
    static constexpr std::size_t receives = 4;

    /// The receives are posted.
    Connection(Endpoint endpoint, Abilities abilities);

    void accept();
    void connect();
    void disconnect();
    void await_disconnect();

    /// `build` names the operation. It carries the first `length` bytes of data(), if it takes any.
    void perform(auto build, std::uint32_t length) {
        perform([&](ibv_qp_ex* qp) {
            build(qp);
            ibv_wr_set_sge(qp, region_->lkey, reinterpret_cast<std::uintptr_t>(data().data()), length);
        });
    }

    void perform(auto build) {
        ibv_qp_ex* qp = ibv_qp_to_qp_ex(endpoint_->qp);
        ibv_wr_start(qp);
        qp->wr_flags = IBV_SEND_SIGNALED;
        build(qp);
        check(ibv_wr_complete(qp), "ibv_wr_complete");
        await_success(endpoint_->send_cq);
    }

    std::span<const std::uint8_t> await_message();

    /// Of those that have come.
    void print_receives();

    std::span<std::uint8_t> data() { return slots_.back(); }
    ibv_mr* region() const { return region_.get(); }

private:
    static ibv_wc await_success(ibv_cq* queue);

    alignas(slot_size) std::array<std::array<std::uint8_t, slot_size>, receives + 1> slots_{};
    Endpoint endpoint_;
    Handle<ibv_mr, ibv_dereg_mr> region_;
};

}  // namespace workload
