#include "replay/plan/body.hpp"

#include <fmt/core.h>

#include "engine/analysis/figures.hpp"

namespace rdmascope::replay {

Bytes Body::payload() const {
    const Bytes padded = clip(bytes_, opcode().payload_offset);
    return padded.first(padded.size() - std::min<std::size_t>(padded.size(), peek(bytes_, Bth::pad_count).value_or(0)));
}

std::optional<CmMessage> Body::cm() const {
    if (opcode().service != Service::ud || headers_.dest_qp != general_services_qp) return std::nullopt;
    const auto message = CmMessage::in(payload());
    return message && message->is_whole() && !message->is_sidr() ? message : std::nullopt;
}

std::string describe(const Body& body, std::optional<RelativePsn> psn) {
    if (!body.has_bth()) return fmt::format("{} of a BTH", counted(body.bytes().size(), "byte"));
    if (const auto message = body.cm()) {
        const auto reason = message->get(CmRej::reason);
        return fmt::format("CM {}{}", to_string(message->kind), reason ? ", " + describe(*reason) : "");
    }
    const OpcodeInfo& opcode = body.opcode();
    const Headers& headers = body.headers();
    std::string text =
        opcode.operation == Operation::acknowledge ? to_string(headers.syndrome) : to_string(opcode.code);
    if (psn && opcode.is_connected()) text += fmt::format(", PSN {:+}", *psn);
    if (opcode.operation == Operation::read) text += ", for " + counted(headers.length, "byte");
    if (opcode.has_payload) text += ", " + counted(body.payload().size(), "byte");
    return text;
}

}  // namespace rdmascope::replay
