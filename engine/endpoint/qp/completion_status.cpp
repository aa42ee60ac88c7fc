#include "engine/endpoint/qp/completion_status.hpp"

namespace rdmascope {

CompletionStatus status_for(Syndrome fatal_nak) {
    switch (without_reserved_bit(fatal_nak)) {
        case Syndrome::invalid_request: return CompletionStatus::remote_invalid_request;
        case Syndrome::remote_access_error: return CompletionStatus::remote_access_error;
        case Syndrome::invalid_rd_request: return CompletionStatus::remote_invalid_rd_request;
        default: return CompletionStatus::remote_operation_error;
    }
}

std::string_view to_string(CompletionStatus status) {
    switch (status) {
        case CompletionStatus::success: return "success";
        case CompletionStatus::local_length_error: return "local length error";
        case CompletionStatus::local_qp_operation_error: return "local QP operation error";
        case CompletionStatus::local_protection_error: return "local protection error";
        case CompletionStatus::flushed: return "flushed";
        case CompletionStatus::bad_response: return "bad response";
        case CompletionStatus::local_access_error: return "local access error";
        case CompletionStatus::remote_invalid_request: return "remote invalid request error";
        case CompletionStatus::remote_access_error: return "remote access error";
        case CompletionStatus::remote_operation_error: return "remote operation error";
        case CompletionStatus::retry_exceeded: return "retry exceeded";
        case CompletionStatus::rnr_retry_exceeded: return "RNR retry exceeded";
        case CompletionStatus::remote_invalid_rd_request: return "remote invalid RD request";
    }
    return "unknown status";
}

}  // namespace rdmascope
