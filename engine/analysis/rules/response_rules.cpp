#include "engine/analysis/rules/response_rules.hpp"

#include "engine/analysis/rules/wording.hpp"

namespace rdmascope::rules {
namespace {

std::uint64_t bits_of(std::optional<std::int64_t> value) {
    return static_cast<std::uint64_t>(value.value_or(0));
}

std::string describe_duplicate(const Finding& f) {
    if (!f.subject.empty()) return fill("{opcode} repeats a PSN of the {subject} in frame {related}.", f);
    if (f.seen == f.expected)
        return fill("{opcode} is sent again, and reaches beyond the end of frame {related}'s.", f);
    return fmt::format("{} is sent again with address {:#x}; expected {:#x}, from frame {}.", to_string(f.opcode),
                       bits_of(f.seen), bits_of(f.expected), f.related);
}

}  // namespace

constexpr Rule ghost_ack{
    .id = "ghost-ack",
    .severity = Severity::warning,
    .title = "An answer to a PSN that was never sent",
    .explanation =
        "A response names a PSN ahead of all requests, and the requests and answers after it go on from where they "
        "were. It comes from an earlier connection on this QPN, or from a faulty responder. An answer that was merely "
        "recorded early, or whose request the capture lost, is not reported.",
    .consequence = "The requester drops it silently.",
    .describe = [](const Finding& f) {
        return fill("{opcode} names PSN {seen}; the requests had only reached {expected} by frame {related}.", f);
    }};

constexpr Rule msn_sequence{
    .id = "msn-sequence",
    .severity = Severity::warning,
    .title = "Wrong message sequence number",
    .explanation =
        "The MSN in an AETH starts at 0 and rises by 1 for each request message that the responder completes. "
        "Packets, duplicates and refused requests do not count. It is judged only over stretches where the capture "
        "holds every request, and reported once for each direction of a connection. It is a note if the responder "
        "never counts, and gives no credits either.",
    .consequence = "A requester adds the credits to the MSN, so it may stall, or send into an empty receive queue.",
    .describe = [](const Finding& f) {
        return fill(f.related != 0 ? "The MSN is {seen}; expected {expected}, counting from frame {related}."
                                   : "The MSN is {seen}; expected {expected}, counting from the connection's start.",
                    f);
    }};

constexpr Rule response_opcode{
    .id = "response-opcode",
    .severity = Severity::error,
    .title = "The wrong kind of response",
    .explanation =
        "A READ, FLUSH or ATOMIC WRITE is answered by READ responses, an atomic by an Atomic Acknowledge, and a SEND "
        "or WRITE by an Acknowledge.",
    .consequence = "The request completes with bad response (status 7), and the QP goes to the error state.",
    .describe = [](const Finding& f) { return fill("{opcode} answers the {subject} in frame {related}.", f); }};

constexpr Rule read_length{
    .id = "read-length",
    .severity = Severity::error,
    .title = "A READ does not get what it asked for",
    .explanation =
        "The responses to a READ must add up to the DMA length in its RETH, and end with the packet that completes "
        "it. Each response's place follows from its PSN and the path MTU, so a lost one does not mislead this rule.",
    .consequence = "The READ completes with a local length error (status 1) or a bad response (7).",
    .describe = [](const Finding& f) {
        return fill("The responses carry {seen} bytes{subject}; the READ in frame {related} asked for {expected}.", f);
    }};

constexpr Rule read_depth{
    .id = "read-depth",
    .severity = Severity::warning,
    .title = "More READs in flight than CM agreed",
    .explanation =
        "Each side offers responder resources in its CM message: how many READs and atomics it takes at once. The "
        "requester's max_rd_atomic must not be higher. It is a note if the excess lasts so briefly that the capture's "
        "order may be to blame.",
    .consequence = "A conforming responder answers NAK invalid request; Linux Soft-RoCE forgets its oldest one.",
    .describe = [](const Finding& f) {
        return fill("This makes {seen} READs and atomics in flight; frame {related} offered {expected}.", f);
    }};

constexpr Rule duplicate_differs{
    .id = "duplicate-differs",
    .severity = Severity::error,
    .title = "A READ or atomic is not sent again as it was",
    .explanation =
        "A READ that is sent again may resume partway, with its PSN, address and length moved together, but must lie "
        "within the original. An atomic must be the same request.",
    .consequence = dropped_silently,
    .describe = describe_duplicate,
    .compares_with_earlier = true};

constexpr Rule atomic_repeated{
    .id = "atomic-repeated",
    .severity = Severity::error,
    .title = "A duplicate atomic gets another result",
    .explanation =
        "A responder must answer a duplicate atomic with the result that it saved, and not execute it again.",
    .consequence = "The operation has probably taken effect twice, and nobody is told.",
    .describe = [](const Finding& f) {
        return fmt::format("The original value is {:#x}; for the same PSN it was {:#x} in frame {}.", bits_of(f.seen),
                           bits_of(f.expected), f.related);
    }};

}  // namespace rdmascope::rules
