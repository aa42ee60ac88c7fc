// The transport headers of a packet as plain values, to build from and to compare.
#pragma once

#include "engine/wire/opcode.hpp"

namespace rdmascope {

/// The opcode decides which members count. The pad count follows from the payload.
struct Headers {
    Opcode opcode{};
    bool solicited = false;
    bool migrated = true;
    PKey pkey = default_pkey;
    bool fecn = false;
    bool becn = false;
    Qpn dest_qp{};
    bool ack_request = false;
    Psn psn;

    std::uint32_t ee_context = 0;
    QKey qkey{};
    Qpn source_qp{};
    std::uint32_t srq = 0;
    std::uint8_t flush_selectivity = 0;
    std::uint8_t flush_placement = 0;
    std::uint64_t address = 0;  ///< of the RETH or AtomicETH, as is `key`
    MemoryKey key{};
    std::uint32_t length = 0;
    std::uint64_t swap_or_add = 0;
    std::uint64_t compare = 0;
    Syndrome syndrome = Syndrome::ack_without_credits;
    std::uint32_t msn = 0;
    std::uint64_t original = 0;
    std::uint32_t immediate = 0;
    MemoryKey invalidate{};

    bool operator==(const Headers&) const = default;
};

/// What an atomic request leaves in a cell that held `original`.
inline std::uint64_t atomic_result(const Headers& request, std::uint64_t original) {
    if (info(request.opcode).operation == Operation::fetch_add) return original + request.swap_or_add;
    return original == request.compare ? request.swap_or_add : original;
}

/// The bytes from the BTH through the padding.
ByteVector build_transport(const Headers& headers, Bytes payload = {});

/// Fields that `transport` is too short for keep their defaults.
Headers read_headers(Bytes transport);

}  // namespace rdmascope
