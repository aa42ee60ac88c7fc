#pragma once

#include <string>
#include <string_view>

#include "engine/analysis/events/cause.hpp"
#include "engine/analysis/events/hosts.hpp"
#include "engine/analysis/events/operation.hpp"
#include "engine/base/term.hpp"
#include "engine/wire/icrc_diagnosis.hpp"

namespace rdmascope {

enum class Severity : std::uint8_t { note, warning, error };
enum class ConnectionId : std::uint32_t {};

/// What the rest of the capture shows about a finding. All but the last are about a packet that a receiver should drop.
enum class Evidence : std::uint8_t {
    none,
    accepted,         ///< the receiver answered it
    carried_on,       ///< it is a response, and the requester went on without asking again
    others_accepted,  ///< packets with the same damage were answered
    dropped,          ///< it was asked for again, or sent again
    pairing_in_doubt,
};

/// A REQ's path names another GID than the one that the REQ went to.
struct ForeignGid {
    Gid named;
    Gid reached;
    bool is_alternate = false;
};

/// What is at fault in the packet that a rule's finding names.
enum class Blame : std::uint8_t {
    packet,    ///< the packet is malformed or damaged, so its receiver drops or refuses it
    exchange,  ///< the packet is well formed, but contradicts an earlier one
    nobody,    ///< the packet is valid, and brings bad news, as a NAK does
};

struct Finding;

/// The one text and identity of a rule: `explain`, the reference and Wireshark all show this.
struct Rule {
    std::string_view id;
    Severity severity;  ///< at worst
    std::string_view title;
    std::string_view explanation;
    std::string_view consequence;             ///< what a receiver does about it
    std::string (*describe)(const Finding&);  ///< what was seen and what was expected
    Blame blame = Blame::packet;
    bool follows_evidence = false;       ///< a note if the capture path is to blame
    bool yields_to_ack = false;          ///< a warning if the receiver accepts such packets
    bool has_cause = false;              ///< it waits for what later packets show about that
    bool compares_with_earlier = false;  ///< a note if those turn out to be of an earlier connection on the QPN
    bool once_per_capture = false;       ///< for each subject
    bool once_per_flow = false;          ///< for each subject
    bool seen_is_a_code = false;         ///< findings with different codes are not repeats of each other
};

/// Holds numbers and static text only. Its sentences are made when somebody shows it.
struct Finding {
    const Rule* rule = nullptr;
    Severity severity = Severity::note;
    Evidence evidence = Evidence::none;
    std::optional<Cause> cause;
    Opcode opcode{};
    FrameNumber frame = 0;
    Time time{};
    Duration lasts{};  ///< for a failure that goes on after that time
    std::optional<ConnectionId> connection;
    std::optional<QpHosts> hosts;  ///< for a NAK, and for what a Reporter concludes about its flow's requests
    std::optional<Psn> psn;
    std::optional<std::int64_t> seen;
    std::optional<std::int64_t> expected;
    FrameNumber related = 0;   ///< another frame that is part of the evidence
    ByteRange place;           ///< the offending bytes of the frame
    std::string_view subject;  ///< which field or case, for a rule that has several
    std::string_view outcome;  ///< where the consequence that its rule states does not fit
    std::optional<IcrcDiagnosis> icrc;
    std::optional<ForeignGid> gid;
    std::optional<IoExtent> extent;  ///< of an operation of the protocol on top
    std::optional<OperationStatus> status;
    std::uint64_t serial = 0;  ///< the same when it is suspected and when it is final
};

/// A decoded packet and when it was captured.
struct Observed {
    const Packet& packet;
    FrameNumber frame;
    Time time;
};

/// The particulars that a check fills in.
struct FindingDetails {
    ByteRange place;
    std::optional<std::int64_t> seen;
    std::optional<std::int64_t> expected;
    std::string_view subject;
    FrameNumber related = 0;
    std::string_view outcome;
};

[[gnu::cold]] Finding make_finding(const Rule& rule, const Observed& on, const FindingDetails& details);

// For a frame whose bytes are gone.
[[gnu::cold]] Finding make_finding(const Rule& rule, const Moment& at, const FindingDetails& details);
[[gnu::cold]] Finding make_finding(const Rule& rule, const Moment& at, Opcode opcode, Psn psn,
                                   const FindingDetails& details);

/// Whether one of a packet's findings is about a checksum, and so awaits what the receiver does with the packet.
inline bool has_wrong_checksum(std::span<const Finding> findings) {
    return std::ranges::any_of(findings, [](const Finding& it) { return it.rule->follows_evidence; });
}

/// Whether the severity of one of them depends on what the receiver does with the packet.
inline bool awaits_receiver(std::span<const Finding> findings) {
    return std::ranges::any_of(findings,
                               [](const Finding& it) { return it.rule->follows_evidence || it.rule->yields_to_ack; });
}

/// What the receiver does or did about it.
std::string outcome_of(const Finding& finding);

/// What was seen, what was expected, and what the receiver does or did about it.
std::string message_of(const Finding& finding);

std::span<const Term> all_severities();
std::string_view to_string(Severity severity);

}  // namespace rdmascope
