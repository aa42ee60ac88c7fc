// Puts the start of each SEND of one direction together. With a path MTU of 1024 or more, that is its first packet.
#pragma once

#include "engine/analysis/events/limits.hpp"
#include "engine/analysis/protocols/decoder.hpp"

namespace rdmascope::protocols {

/// Where and when a SEND has passed, as far as it has.
struct SendTrace {
    Moment first;
    RelativePsn first_psn = 0;
    RelativePsn last_psn = 0;
    Time last_time{};  ///< of the first transmission of that PSN
    bool is_whole = false;

    void extend(RelativePsn psn, Time time, bool is_last) {
        if (is_whole || psn <= last_psn) return;
        last_psn = psn;
        last_time = time;
        is_whole = is_last;
    }
};

/// Keeps bytes only while they continue the start of a message, so a repeat or a gap does no harm.
inline void add_to_prefix(ByteVector& prefix, std::uint64_t offset, Bytes bytes) {
    if (offset == prefix.size()) append(prefix, clip(bytes, 0, limits::message_prefix.max - prefix.size()));
}

class SendAssembler {
public:
    /// For each SEND packet once. Calls `deliver(trace, message)` as soon as no more of a message's start is to come.
    /// Returns false for a packet of a message that was delivered earlier, or whose first packet is missing.
    template <typename Deliver>
    bool add(const Packet& packet, const Moment& sent, RelativePsn psn, Deliver deliver) {
        const OpcodeInfo& opcode = packet.opcode;
        if (open_ && (opcode.starts_message() || psn != open_->last_psn + 1)) close(deliver);
        if (!opcode.starts_message() && !open_) return false;

        const Bytes payload = packet.payload();
        const bool is_enough = opcode.ends_message() || payload.size() < packet.payload_length() ||
                               prefix_.size() + payload.size() >= limits::message_prefix.max;
        if (open_) {
            open_->extend(psn, sent.time, opcode.ends_message());
        } else {
            open_ = SendTrace{sent, psn, psn, sent.time, opcode.ends_message()};
        }
        length_ += packet.payload_length();
        add_to_prefix(prefix_, prefix_.size(), payload);
        if (is_enough) close(deliver);
        return true;
    }

private:
    template <typename Deliver>
    void close(Deliver deliver) {
        deliver(*open_, Message{prefix_, open_->is_whole ? std::optional{length_} : std::nullopt});
        open_.reset();
        prefix_.clear();
        length_ = 0;
    }

    std::optional<SendTrace> open_;
    ByteVector prefix_;
    std::uint32_t length_ = 0;
};

}  // namespace rdmascope::protocols
