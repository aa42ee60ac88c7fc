// The procedures of NFS versions 3 and 4, and what their statuses mean. rpc_rdma.cpp has the layers that carry them.
#pragma once

#include "engine/analysis/protocols/decoder.hpp"

namespace rdmascope::protocols::nfs {

/// What is kept of a call, to judge its reply.
struct Procedure {
    enum class Class : std::uint8_t {
        other,
        mount,
        io,
        without_status,
        wrapped,  ///< Kerberos signs or encrypts its arguments and results
    };

    std::uint8_t version = 0;  ///< 0 if the capture does not show it, or for another RPC program
    Class kind = Class::other;
    std::uint8_t main_index = 0;  ///< of the operation that names a COMPOUND
    bool is_other_program = false;
};

/// Names the call and gives it its extent. `arguments` may be cut.
Procedure read_call(Call& call, std::uint32_t version, std::uint32_t number, Bytes arguments);

/// For the results of a call that RPC has accepted.
Result judge_results(const Procedure& procedure, Bytes bytes);

}  // namespace rdmascope::protocols::nfs
