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
    {"A READ that was resumed partway is answered without a new First", "Linux Soft-RoCE",
     "The PSN still places the data."},
    {"The requester retries more than 7 times", "Linux Soft-RoCE",
     "It takes a retry count of 7 as unlimited, so its application waits rather than fails."},
    {"The MSN does not count WRITEs without immediate", "Soft-RoCE before Linux 5.18",
     "Such WRITEs need no receive, and so no credit."},
    {"A request that needs a receive follows an ACK with no credits", "NVIDIA (Mellanox) adapters",
     "At worst it draws an RNR NAK."},
    {"One direction is RoCEv1 and the other RoCEv2", "NVIDIA (Mellanox) adapters",
     "The two ends chose GIDs of different types, which works within one subnet."},
    {"Both sides disconnect at once, and one DREQ gets no DREP", "Linux's CM",
     "The other side's DREQ has ended the connection already."},
    {"RD opcodes carry a vendor header", "NVIDIA's DC transport", "Only their framing and ICRC are checked."},
});
static_assert(known.size() == raw(Quirk::dc_transport) + 1);

}  // namespace

constexpr Rule stack_behaviour{
    .id = "stack-behaviour",
    .severity = Severity::note,
    .title = "Known behaviour of a real stack",
    .explanation =
        "Healthy stacks break some rules when they are applied to the letter. Such a departure is noted once for each "
        "direction of a connection, with a stack that is known for it. That stack need not be the one in the capture.",
    .consequence = "Peers cope with it.",
    .describe =
        [](const Finding& f) {
            const KnownBehaviour& behaviour = known.at(static_cast<std::size_t>(f.seen.value_or(0)));
            return fmt::format("{}, as is known from {}.", behaviour.what, behaviour.stack);
        },
    .seen_is_a_code = true};

Finding make_note(Quirk quirk, const Moment& at) {
    return make_finding(stack_behaviour, at, {.seen = raw(quirk), .outcome = known.at(raw(quirk)).effect});
}

}  // namespace rdmascope::rules
