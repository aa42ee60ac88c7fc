#pragma once

#include "engine/wire/cm.hpp"
#include "engine/wire/headers.hpp"

namespace rdmascope::replay {

/// Counted from the first PSN of its direction. It does not wrap.
using RelativePsn = std::int64_t;

/// A packet without its envelope: the bytes from the BTH through the padding, however malformed.
class Body {
public:
    Body() = default;
    explicit Body(ByteVector bytes) : bytes_{std::move(bytes)}, headers_{read_headers(bytes_)} {}

    Bytes bytes() const { return bytes_; }
    const Headers& headers() const { return headers_; }
    const OpcodeInfo& opcode() const { return info(headers_.opcode); }
    bool has_bth() const { return bytes_.size() >= Bth::size; }
    Bytes payload() const;

    /// For a response.
    Answer answer() const { return answer_of(headers_.syndrome); }

    /// A whole CM message, if this is one.
    std::optional<CmMessage> cm() const;

    /// The header of a whole MAD of any other class, to QP 1.
    std::optional<View<MadHeader>> mad() const;

private:
    bool is_for_general_services() const {
        return opcode().service == Service::ud && headers_.dest_qp == general_services_qp;
    }

    ByteVector bytes_;
    Headers headers_;
};

/// Tells the packets of one MAD transaction and sender apart: 0 without RMPP, else by type and segment.
std::int64_t place_in_transaction(const Body& mad);

/// Such as "RC SEND Only, PSN +3, 64 bytes" or "CM REJ, reason 8, invalid service ID".
std::string describe(const Body& body, std::optional<RelativePsn> psn);

}  // namespace rdmascope::replay
