// The two interfaces that the verbs have for posting to a send queue. Each call throws if the queue refuses.
#pragma once

#include "agent/adapter.hpp"

namespace rdmascope::agent {

/// What the agent adds to a SendRequest.
struct Posting {
    std::uint64_t id = 0;
    ibv_sge element{};
    Bytes message;
    ibv_ah* path = nullptr;  ///< for UD
};

void post_classic(ibv_qp* qp, ibv_send_wr request);
void post_classic(ibv_qp* qp, const SendRequest& wanted, Posting posting);

/// The same request with each buffer, all or none. The QP must have been made for this.
void post_batch(ibv_qp* qp, const SendRequest& wanted, std::span<const Posting> batch);

}  // namespace rdmascope::agent
