// What is remembered of a request and of a response, once their bytes are gone.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope {

/// A capture may record frames this far out of order, or twice. Nothing is concluded from less.
inline constexpr Duration tap_jitter = std::chrono::microseconds{500};

/// Even adaptive retransmission waits this long.
inline constexpr Duration shortest_usual_timeout = std::chrono::milliseconds{2};

/// Its moment is that of its latest transmission.
struct Request : Moment {
    Moment first_sent;
    Time message_began{};
    std::uint64_t address = 0;
    MemoryKey key{};
    std::uint32_t length = 0;  ///< of its payload, or what a READ asks for
    Psn psn;

    // How many messages, and how many WRITEs without immediate among them, have ended with this packet.
    std::uint32_t messages = 0;
    std::uint32_t plain_writes = 0;

    std::uint16_t bth_at = 0;
    Opcode opcode{};
    bool ack_request : 1 = false;
    bool damaged : 1 = false;  ///< a checksum finding awaits its fate
    bool is_malformed : 1 = false;
    bool is_cut : 1 = false;  ///< within its headers, so its address, key and length are unknown
    bool may_be_copy : 1 = false;
    bool follows_copies : 1 = false;  ///< the capture has shown mirror copies
    bool is_resend : 1 = false;       ///< even if the capture lacks the first copy
    bool was_overtaken : 1 = false;
    bool was_answered : 1 = false;  ///< before this transmission

    static Request of(const Observed& on);

    Operation completed_by() const { return response_to(info(opcode).operation); }

    /// A READ, an atomic and their like are completed only by their own response.
    bool is_fetch() const { return completed_by() != Operation::acknowledge; }
    bool draws_answer() const { return ack_request || is_fetch(); }
    bool is_read() const { return info(opcode).operation == Operation::read; }
    bool has_key() const { return info(opcode).has<Reth>() || info(opcode).has<AtomicEth>(); }
    bool was_resent() const { return frame != first_sent.frame; }
    ByteRange place_of_psn() const { return Bth::psn.within(bth_at); }
};

struct Response : Moment {
    std::optional<std::uint64_t> original;  ///< of an atomic
    std::optional<std::uint32_t> msn;
    std::uint32_t length = 0;  ///< of its payload
    std::uint32_t bth_at = 0;
    Psn psn;
    Opcode opcode{};
    Syndrome syndrome{};
    bool may_be_copy = false;
    bool follows_rnr_nak = false;  ///< a sequence NAK for the PSN that an RNR NAK has just refused

    static Response of(const Observed& on);

    Operation operation() const { return info(opcode).operation; }
    Answer answer() const { return operation() == Operation::acknowledge ? answer_of(syndrome) : Answer::ack; }

    /// A NAK acknowledges the PSNs before its own.
    Psn last_acknowledged() const { return answer() == Answer::ack ? psn : psn - 1; }

    ByteRange place_of_psn() const { return Bth::psn.within(bth_at); }
    ByteRange place_of_msn() const { return Aeth::msn.within(bth_at + Bth::size); }
};

/// What CM agreed about the requests of one direction.
struct Agreement {
    FrameNumber frame = 0;  ///< the message of the end that receives them
    std::optional<Psn> first_psn;
    std::optional<Psn> opposite_first_psn;
    std::optional<std::uint8_t> responder_resources;
    std::optional<std::uint8_t> retry_count;
    std::optional<std::uint8_t> rnr_retry_count;
    std::optional<std::uint8_t> ack_timeout;
};

/// For a request or a response.
template <typename Record>
    requires std::derived_from<Record, Moment> && requires(Record record) { record.psn; }
Finding make_finding(const Rule& rule, const Record& record, const Particulars& particulars) {
    return make_finding(rule, record, record.opcode, record.psn, particulars);
}

}  // namespace rdmascope
