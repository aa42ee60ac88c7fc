// All that the analyser says of a capture, kept for browsing. It holds no packet's bytes.
#pragma once

#include <deque>
#include <map>

#include "engine/analysis/analyser.hpp"
#include "engine/wire/dissect.hpp"

namespace rdmascope {

/// How much a frame needs attention: not at all, or as its worst finding.
enum class Alarm : std::uint8_t { none, note, warning, error };

constexpr Alarm alarm_for(Severity severity) {
    return static_cast<Alarm>(raw(severity) + 1);
}

/// One frame. There may be tens of millions.
struct Record {
    enum class Kind : std::uint8_t { other, pause, packet, mirror_copy };

    static constexpr std::uint32_t nobody = UINT32_MAX;

    Time time{};
    std::int64_t file_offset : 48 = 0;
    Kind kind : 2 = Kind::other;
    Alarm alarm : 2 = Alarm::none;
    bool is_from_initiator : 1 = false;
    bool has_bth : 1 = false;
    bool has_aeth : 1 = false;
    bool is_mad : 1 = false;
    bool is_resend : 1 = false;
    bool is_lost : 1 = false;        ///< it passed the capture point, and did not take effect
    bool is_unanswered : 1 = false;  ///< it or its answer was lost
    bool is_malformed : 1 = false;
    bool has_congestion_mark : 1 = false;
    bool owner_is_flow : 1 = false;  ///< only while it is being recorded
    std::uint32_t owner = nobody;    ///< its connection
    std::uint32_t wire_psn : 24 = 0;
    Opcode code : 8 = {};
    std::uint32_t length = 0;       ///< of the payload, or that a READ asks for; of a REJ, its reason
    std::uint32_t answered_in = 0;  ///< a frame
    float latency = -1;             ///< in seconds, on the request that ends a message
    std::uint32_t detail = 0;       ///< the AETH; of a MAD, its class, method and attribute

    std::optional<ConnectionId> connection() const {
        return owner != nobody ? std::optional{ConnectionId{owner}} : std::nullopt;
    }
    std::size_t sender() const { return is_from_initiator ? 0 : 1; }
    const OpcodeInfo& opcode() const { return info(code); }
    Psn psn() const { return Psn{wire_psn}; }
    Syndrome syndrome() const { return has_aeth ? static_cast<Syndrome>(detail >> 24) : Syndrome::ack_without_credits; }
    std::uint32_t msn() const { return detail & 0xFFFFFF; }
    bool is_cm() const { return is_mad && static_cast<MadClass>(detail >> 24) == MadClass::communication; }
    bool is_nak() const { return answer_of(syndrome()) != Answer::ack; }
    bool is_notice() const { return has_bth && opcode().service == Service::cnp; }

    /// Whether it takes part in a PSN sequence.
    bool is_sequenced() const { return kind == Kind::packet && has_bth && opcode().is_connected(); }

    /// The end whose requests it is about.
    std::size_t requester() const { return has_bth && opcode().is_response() ? 1 - sender() : sender(); }

    /// The bytes of payload that it brings for the first time.
    std::uint32_t new_bytes() const {
        return kind == Kind::packet && has_bth && opcode().has_payload && !is_mad && !is_resend ? length : 0;
    }
};

/// Such as "WRITE First", "RNR NAK" or "CM REJ, reason 8, invalid service ID".
std::string name_of(const Record& record);

/// Such as "1024 bytes". Empty where a size says nothing.
std::string size_of(const Record& record);

/// Such as "lost" or "resent". Empty for an ordinary packet.
std::string_view fate_of(const Record& record);

struct RuleTally {
    const Rule* rule = nullptr;
    Severity worst = Severity::note;
    std::uint64_t count = 0;
    std::vector<std::uint32_t> kept;  ///< indices of its findings
};

struct Timeline {
    /// Of each rule. Later findings are counted, and still mark their frames.
    static constexpr std::size_t max_kept_findings = 100'000;

    Totals totals;
    std::deque<Record> records;  ///< by frame, less one
    std::vector<ConnectionSummary> connections;
    std::vector<Transaction> transactions;
    std::vector<Remark> remarks;
    std::vector<Finding> findings;      ///< by frame
    std::vector<RuleTally> rules;       ///< the worst first
    std::vector<std::uint32_t> pauses;  ///< frames, by time
    std::vector<std::uint32_t> frames_by_connection;
    std::vector<std::size_t> connection_starts;  ///< in that list

    const Record& operator[](FrameNumber frame) const { return records[frame - 1]; }
    bool has(FrameNumber frame) const { return frame >= 1 && frame <= records.size(); }
    std::span<const std::uint32_t> frames_of(ConnectionId id) const;
    std::span<const Finding> findings_on(FrameNumber frame) const;

    /// The nearest frame with a finding after this one, or before it. 0 if there is none.
    FrameNumber next_finding(FrameNumber from, bool forward) const;
};

/// The bits that a finding blames: one flipped bit, the field that holds the wrong value, or else its bytes.
BitRange offending_bits(const Finding& finding, const Frame& frame);

}  // namespace rdmascope
