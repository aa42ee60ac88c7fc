#pragma once

#include "engine/wire/syndrome.hpp"

namespace rdmascope {

/// The values are those of ibv_wc_status.
enum class CompletionStatus : std::uint8_t {
    success = 0,
    local_length_error = 1,
    local_qp_operation_error = 2,
    local_protection_error = 4,
    flushed = 5,
    bad_response = 7,
    local_access_error = 8,
    remote_invalid_request = 9,
    remote_access_error = 10,
    remote_operation_error = 11,
    retry_exceeded = 12,
    rnr_retry_exceeded = 13,
    remote_invalid_rd_request = 15,
};

/// How a request completes that got this NAK.
CompletionStatus status_for(Syndrome fatal_nak);

std::string_view to_string(CompletionStatus status);

}  // namespace rdmascope
