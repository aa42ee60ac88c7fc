#include "agent/posting.hpp"

namespace rdmascope::agent {
namespace {

ibv_wr_opcode opcode_for(const SendRequest& request) {
    switch (request.operation) {
        case Operation::send:
            if (request.invalidate) return IBV_WR_SEND_WITH_INV;
            return request.immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
        case Operation::write: return request.immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
        case Operation::read: return IBV_WR_RDMA_READ;
        case Operation::compare_swap: return IBV_WR_ATOMIC_CMP_AND_SWP;
        case Operation::fetch_add: return IBV_WR_ATOMIC_FETCH_AND_ADD;
        case Operation::atomic_write: return IBV_WR_ATOMIC_WRITE;
        default: throw Unsupported{"the agent cannot post a " + std::string{to_string(request.operation)}};
    }
}

unsigned flags_for(const SendRequest& request) {
    return (request.signalled ? unsigned{IBV_SEND_SIGNALED} : 0) |
           (request.solicited ? unsigned{IBV_SEND_SOLICITED} : 0);
}

void add_to_batch(ibv_qp_ex* qp, ibv_wr_opcode opcode, const SendRequest& wanted, const Posting& posting) {
    const std::uint32_t key = raw(wanted.remote_key);
    const std::uint64_t address = wanted.remote_address;
    const __be32 immediate = htobe32(wanted.immediate.value_or(0));
    qp->wr_id = posting.id;
    qp->wr_flags = flags_for(wanted);
    switch (opcode) {
        case IBV_WR_SEND_WITH_IMM: ibv_wr_send_imm(qp, immediate); break;
        case IBV_WR_SEND_WITH_INV: ibv_wr_send_inv(qp, raw(wanted.invalidate.value())); break;
        case IBV_WR_RDMA_WRITE: ibv_wr_rdma_write(qp, key, address); break;
        case IBV_WR_RDMA_WRITE_WITH_IMM: ibv_wr_rdma_write_imm(qp, key, address, immediate); break;
        case IBV_WR_RDMA_READ: ibv_wr_rdma_read(qp, key, address); break;
        case IBV_WR_ATOMIC_CMP_AND_SWP:
            ibv_wr_atomic_cmp_swp(qp, key, address, wanted.compare, wanted.swap_or_add);
            break;
        case IBV_WR_ATOMIC_FETCH_AND_ADD: ibv_wr_atomic_fetch_add(qp, key, address, wanted.swap_or_add); break;
        case IBV_WR_ATOMIC_WRITE: ibv_wr_atomic_write(qp, key, address, posting.message.data()); return;
        default: ibv_wr_send(qp); break;
    }
    if (qp->qp_base.qp_type == IBV_QPT_UD)
        ibv_wr_set_ud_addr(qp, posting.path, raw(wanted.remote_qp), raw(wanted.qkey));
    ibv_wr_set_sge_list(qp, posting.element.length > 0 ? 1 : 0, &posting.element);
}

/// A provider sets only the functions that its QP was made for.
bool can_post(const ibv_qp_ex& qp, ibv_wr_opcode opcode) {
    switch (opcode) {
        case IBV_WR_SEND_WITH_INV: return qp.wr_send_inv != nullptr;
        case IBV_WR_RDMA_WRITE: return qp.wr_rdma_write != nullptr;
        case IBV_WR_RDMA_WRITE_WITH_IMM: return qp.wr_rdma_write_imm != nullptr;
        case IBV_WR_RDMA_READ: return qp.wr_rdma_read != nullptr;
        case IBV_WR_ATOMIC_CMP_AND_SWP: return qp.wr_atomic_cmp_swp != nullptr;
        case IBV_WR_ATOMIC_FETCH_AND_ADD: return qp.wr_atomic_fetch_add != nullptr;
        case IBV_WR_ATOMIC_WRITE: return qp.wr_atomic_write != nullptr;
        default: return true;
    }
}

}  // namespace

void post_classic(ibv_qp* qp, ibv_send_wr request) {
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(qp, &request, &refused), "ibv_post_send");
}

void post_classic(ibv_qp* qp, const SendRequest& wanted, Posting posting) {
    ibv_send_wr request{.wr_id = posting.id,
                        .sg_list = &posting.element,
                        .num_sge = posting.element.length > 0 ? 1 : 0,
                        .opcode = opcode_for(wanted),
                        .send_flags = flags_for(wanted)};
    if (request.opcode == IBV_WR_ATOMIC_WRITE) throw Unsupported{"only a batch can hold an ATOMIC WRITE"};
    if (wanted.immediate) request.imm_data = htobe32(*wanted.immediate);
    if (wanted.invalidate) request.invalidate_rkey = raw(*wanted.invalidate);
    if (qp->qp_type == IBV_QPT_UD) {
        request.wr.ud = {posting.path, raw(wanted.remote_qp), raw(wanted.qkey)};
    } else if (wanted.operation == Operation::compare_swap) {
        request.wr.atomic = {wanted.remote_address, wanted.compare, wanted.swap_or_add, raw(wanted.remote_key)};
    } else if (wanted.operation == Operation::fetch_add) {
        request.wr.atomic = {wanted.remote_address, wanted.swap_or_add, 0, raw(wanted.remote_key)};
    } else {
        request.wr.rdma = {wanted.remote_address, raw(wanted.remote_key)};
    }
    post_classic(qp, request);
}

void post_batch(ibv_qp* qp, const SendRequest& wanted, std::span<const Posting> batch) {
    ibv_qp_ex* const extended = made(ibv_qp_to_qp_ex(qp), "ibv_qp_to_qp_ex");
    const ibv_wr_opcode opcode = opcode_for(wanted);
    if (!can_post(*extended, opcode)) throw Unsupported{"the device's library has no such operation for batches"};
    ibv_wr_start(extended);
    for (const Posting& posting : batch) add_to_batch(extended, opcode, wanted, posting);
    check(ibv_wr_complete(extended), "ibv_wr_complete");
}

}  // namespace rdmascope::agent
