#include "engine/analysis/protocols/status_reader.hpp"

#include "engine/analysis/events/limits.hpp"

namespace rdmascope::protocols {
namespace {

constexpr std::size_t kept_writes = 16;

bool starts_new_message(const OpcodeInfo& opcode, RelativePsn psn, RelativePsn& end) {
    if (opcode.service != Service::rc || !opcode.starts_message() || opcode.is_response() || psn < end) return false;
    end = psn + 1;
    return true;
}

Message message_of_packet(const OpcodeInfo& opcode, Bytes payload) {
    return {payload, opcode.ends_message() ? std::optional{static_cast<std::uint32_t>(payload.size())} : std::nullopt};
}

}  // namespace

void StatusReader::on_client_request(const OpcodeInfo& opcode, RelativePsn psn, Bytes payload) {
    if (opcode.operation != Operation::send || !starts_new_message(opcode, psn, client_end_)) return;
    const Message message = message_of_packet(opcode, payload);
    if (!decoder_) {
        const Signature* signature = signature_of_request(message);
        if (signature == nullptr) return;
        decoder_ = signature->make_decoder();
    }
    if (calls_.size() == limits::open_operations.max) calls_.erase(calls_.begin());
    if (auto call = decoder_->read_request(message).call) calls_[call->tag] = *call;
}

std::optional<StatusReader::Reply> StatusReader::on_server_request(const OpcodeInfo& opcode, RelativePsn psn,
                                                                   Bytes payload) {
    if (!decoder_ || !starts_new_message(opcode, psn, server_end_)) return std::nullopt;
    if (opcode.operation == Operation::write) {
        if (written_.size() == kept_writes) written_.erase(written_.begin());
        written_.push_back(to_vector(clip(payload, 0, limits::message_prefix.max)));
    }
    if (opcode.operation != Operation::send) return std::nullopt;
    const Message message = message_of_packet(opcode, payload);
    const ReplyReading reading = decoder_->read_reply(message);
    if (!reading.tag || reading.is_interim) return std::nullopt;
    const auto node = calls_.extract(*reading.tag);
    if (!node) return std::nullopt;

    const Call& call = node.mapped();
    std::optional<OperationStatus> status = decoder_->judge(&call, message, {}).status;
    for (auto written = written_.rbegin(); !status && written != written_.rend(); ++written)
        status = decoder_->judge(&call, message, *written).status;
    if (!status) return std::nullopt;
    return Reply{call.tag, label_of(call.name, call.extent), *status};
}

}  // namespace rdmascope::protocols
