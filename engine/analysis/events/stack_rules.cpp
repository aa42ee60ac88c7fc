#include "engine/analysis/events/stack_rules.hpp"

#include "engine/analysis/events/wording.hpp"

namespace rdmascope::rules {
namespace {

struct KnownBehaviour {
    std::string_view what;
    std::string_view stack;
    std::string_view effect;
};

/// In the order of Quirk.
constexpr auto known = std::to_array<KnownBehaviour>({
    {"A sequence NAK follows an RNR NAK for the same PSN", "Linux Soft-RoCE", "No packet was lost."},
    {"The responses to a READ that was resumed in the middle do not start with a READ Response First",
     "Linux Soft-RoCE", "The PSN still tells the requester where the data belongs."},
    {"The requester retries more than 7 times", "Linux Soft-RoCE",
     "That stack treats a retry count of 7 as unlimited, so its application waits rather than fails."},
    {"The MSN does not count WRITEs without immediate", "Soft-RoCE before Linux 5.18",
     "Such WRITEs consume no receive WQE, so they need no credit."},
    {"A request that needs a receive WQE follows an ACK with no credits", "NVIDIA (Mellanox) adapters",
     "At worst the request gets an RNR NAK."},
    {"One direction is RoCEv1 and the other RoCEv2", "NVIDIA (Mellanox) adapters",
     "The two ends chose GIDs of different types, which works within one subnet."},
    {"Both sides disconnect at once, and one DREQ gets no DREP", "Linux's CM",
     "The DREQ from the other side has already ended the connection."},
    {"RD opcodes carry a vendor header", "NVIDIA's DC transport",
     "Only the framing and the ICRC of these packets are checked."},
    {"The requester retries more than 7 times, with a growing timeout", "NVIDIA's adaptive retransmission",
     "Those adapters limit the total time of the retries and not their number, and then fail with retry exceeded "
     "(status 12)."},
});
static_assert(known.size() == raw(Quirk::adaptive_retransmission) + 1);

}  // namespace

constexpr Rule stack_behaviour{
    .id = "stack-behaviour",
    .severity = Severity::note,
    .title = "Known behaviour of a real stack",
    .explanation =
        "Some widely used stacks deviate from the specification in harmless ways. Each deviation is noted once for "
        "each direction of a connection, together with a stack that is known for it. The stack in the capture may be a "
        "different one.",
    .consequence = "Other stacks tolerate this behaviour.",
    .describe =
        [](const Finding& f) {
            const KnownBehaviour& behaviour = known.at(static_cast<std::size_t>(f.seen.value_or(0)));
            return fmt::format("{}. This is known behaviour of {}.", behaviour.what, behaviour.stack);
        },
    .seen_is_a_code = true};

Finding make_note(Quirk quirk, const Moment& at) {
    return make_finding(stack_behaviour, at, {.seen = raw(quirk), .outcome = known.at(raw(quirk)).effect});
}

}  // namespace rdmascope::rules
