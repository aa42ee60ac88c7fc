#pragma once

#include <memory>

#include "engine/wire/cm.hpp"
#include "engine/wire/headers.hpp"

namespace rdmascope::replay {

/// Counted from the first PSN of its direction. It does not wrap.
using RelativePsn = std::int64_t;

/// A packet without its envelope: the bytes from the BTH through the padding, however malformed.
/// It never changes, so its copies share them.
class Body {
public:
    Body() : Body{ByteVector{}} {}
    explicit Body(ByteVector bytes);

    /// The headers are those of the bytes, and their owner owns both.
    Body(std::shared_ptr<const Headers> headers, Bytes bytes);

    /// Neither it nor a copy may outlive the two.
    static Body borrowing(const Headers& headers, Bytes bytes) { return {{std::shared_ptr<void>{}, &headers}, bytes}; }

    Bytes bytes() const { return {data_, size_}; }
    const Headers& headers() const { return *headers_; }
    const OpcodeInfo& opcode() const { return info(opcode_); }
    bool has_bth() const { return size_ >= Bth::size; }

    Bytes payload() const {
        const Bytes padded = clip(bytes(), opcode().payload_offset);
        return padded.first(padded.size() - std::min<std::size_t>(padded.size(), pad_count_));
    }

    /// For a response.
    Answer answer() const { return answer_of(headers_->syndrome); }

    /// A whole CM message, if this is one.
    std::optional<CmMessage> cm() const { return is_for_general_services_ ? read_cm() : std::nullopt; }

    /// The header of a whole MAD of any other class, to QP 1.
    std::optional<View<MadHeader>> mad() const { return is_for_general_services_ ? read_mad() : std::nullopt; }

private:
    std::optional<CmMessage> read_cm() const;
    std::optional<View<MadHeader>> read_mad() const;

    std::shared_ptr<const Headers> headers_;
    const Byte* data_;
    std::uint32_t size_;

    // Most passes over a trace ask only for these, and then follow no pointer.
    Opcode opcode_;
    std::uint8_t pad_count_;
    bool is_for_general_services_;
};

/// Tells the packets of one MAD transaction and sender apart: 0 without RMPP, else by type and segment.
std::int64_t place_in_transaction(const Body& mad);

/// Such as "RC SEND Only, PSN +3, 64 bytes" or "CM REJ, reason 8, invalid service ID".
std::string describe(const Body& body, std::optional<RelativePsn> psn);

}  // namespace rdmascope::replay
