#include "engine/wire/syndrome.hpp"

#include <fmt/format.h>

namespace rdmascope {

std::string to_string(Syndrome syndrome) {
    if (answer_of(syndrome) == Answer::ack) return "ACK";
    if (answer_of(syndrome) == Answer::rnr_nak) return "RNR NAK";
    switch (without_reserved_bit(syndrome)) {
        case Syndrome::sequence_error: return "NAK (PSN sequence error)";
        case Syndrome::invalid_request: return "NAK (invalid request)";
        case Syndrome::remote_access_error: return "NAK (remote access error)";
        case Syndrome::remote_operational_error: return "NAK (remote operational error)";
        case Syndrome::invalid_rd_request: return "NAK (invalid RD request)";
        default: return fmt::format("reserved syndrome {:#04x}", raw(syndrome));
    }
}

}  // namespace rdmascope
