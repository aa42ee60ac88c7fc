#include "engine/analysis/events/cause.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

namespace rdmascope {
namespace {

constexpr auto cause_table = std::to_array<CauseInfo>({
    {.id = "unknown",
     .title = "The capture cannot tell the cause",
     .event = "NAK or retry",
     .events = "NAKs or retries",
     .phrase = "the capture does not show the cause",
     .evidence = "The capture does not show why PSN {psn} was needed again. It holds only one direction, or its "
                 "packets fit more than one cause.",
     .check = "Capture both directions, on both hosts if you can, and run 'rdmascope compare'."},
    {.id = "lost-before-tap",
     .title = "A request was dropped before the capture point",
     .event = "loss",
     .events = "losses",
     .phrase = "a request was dropped between {requester} and the capture point, or the capture missed it",
     .evidence = "PSN {psn} was dropped between {requester} and the capture point, or the capture missed it.",
     .check = "Check the drop and CRC counters between {requester} and the capture point, and that PFC covers this "
              "traffic."},
    {.id = "lost-after-tap",
     .title = "A request was dropped after the capture point",
     .event = "loss",
     .events = "losses",
     .phrase = "a request passed the capture point, and was then dropped on the way to {responder} or by that host",
     .evidence = "PSN {psn} passed the capture point. It was then dropped or reordered on the way to {responder}, or "
                 "dropped by that host.",
     .check = "Check the drop and CRC counters between the capture point and {responder}, and the discard counters on "
              "that host."},
    {.id = "damaged",
     .title = "A damaged or malformed request was dropped",
     .event = "loss",
     .events = "losses",
     .phrase = "a request from {requester} was dropped because it was damaged or malformed",
     .evidence = "PSN {psn} was damaged or malformed, so {responder} dropped it.",
     .check = "See the finding on that packet. For a wrong checksum, check the cables and optics between {requester} "
              "and the capture point."},
    {.id = "reordered",
     .title = "Requests arrived out of order",
     .event = "reordering",
     .events = "reorderings",
     .phrase = "requests reached {responder} out of order",
     .evidence = "PSN {psn} was not lost: it reached {responder} out of order, and that host asked for it with a NAK.",
     .check = "Check for per-packet load balancing in a bond or a switch."},
    {.id = "answer-lost-before-tap",
     .title = "A response was dropped before the capture point",
     .event = "loss",
     .events = "losses",
     .phrase = "a response was dropped between {responder} and the capture point",
     .evidence = "PSN {psn} reached {responder}, but the response was dropped or reordered between that host and the "
                 "capture point.",
     .check = "Check the drop and CRC counters between {responder} and the capture point."},
    {.id = "answer-lost-after-tap",
     .title = "A response was dropped after the capture point, or came too late",
     .event = "retry",
     .events = "retries",
     .phrase = "a response passed the capture point, but {requester} retransmitted the request. Either the response "
               "was dropped after the capture point, or the retransmission is spurious because the timeout is shorter "
               "than the round trip",
     .evidence = "The response to PSN {psn} had passed the capture point. Either the response was dropped on the way "
                 "to {requester}, or the timeout of that host is shorter than the round trip.",
     .check = "Check the path from the capture point back to {requester}, and the QP's timeout."},
    {.id = "timeout",
     .title = "A request or its response was dropped",
     .event = "timeout",
     .events = "timeouts",
     .phrase = "a request or its response was dropped between the capture point and {responder}",
     .evidence = "The capture holds no response to PSN {psn}. Either the request or its response was dropped between "
                 "the capture point and {responder}.",
     .check = "Check the drop counters between the capture point and {responder}, in both directions."},
    {.id = "spurious",
     .title = "A retransmission was not needed",
     .event = "spurious retry",
     .events = "spurious retries",
     .phrase = "the timer of {requester} ran out too early, usually because its timeout is shorter than the round trip",
     .evidence =
         "The retransmission of PSN {psn} is spurious: the earlier transmission got a response too, or no "
         "response could have arrived so soon. Usually the timeout of {requester} is shorter than the round trip.",
     .check = "On {requester}, raise the QP's timeout, or the first timeout of the NIC's adaptive retransmission."},
    {.id = "receiver-not-ready",
     .title = "The responder sent an RNR NAK",
     .event = "RNR wait",
     .events = "RNR waits",
     .phrase = "{responder} was not ready, usually a sign of an empty receive queue",
     .evidence = "PSN {psn} got an RNR NAK from {responder}, usually because the receive queue was empty.",
     .check = "On {responder}, post more receives, or post them sooner. A smaller min_rnr_timer shortens each wait."},
    {.id = "cm-timeout",
     .title = "A CM message timed out",
     .event = "CM timeout",
     .events = "CM timeouts",
     .phrase = "a CM message got no reply in time",
     .evidence = "A REQ, REP or SIDR_REQ got no reply in time, and was retransmitted.",
     .check = "Check for drops on the path, and for an application that is slow to accept."},
    {.id = "pause",
     .title = "Pause frames stopped the connection",
     .event = "pause",
     .events = "pauses",
     .phrase = "a pause frame stopped the connection's priority",
     .evidence =
         "A PFC or PAUSE frame stopped the connection's priority, and the sender waited until the pause had ended.",
     .check = "Look for a full buffer at the port that sends the pause frames. The usual causes are a slow receiver, "
              "and many hosts that send to one."},
    {.id = "new-connection",
     .title = "The QPN is used by a new connection",
     .event = "new connection",
     .events = "new connections",
     .phrase = "the QPN is used again",
     .evidence = "The response comes from a new QP, so this packet belongs to a new connection on the same QPN.",
     .check = "No action is needed."},
});
static_assert(cause_table.size() == raw(Cause::new_connection) + 1);

}  // namespace

const CauseInfo& info(Cause cause) {
    return cause_table.at(raw(cause));
}

std::span<const CauseInfo> all_causes() {
    return cause_table;
}

std::string describe_evidence(const CauseInfo& cause, std::string_view psn, const std::optional<QpHosts>& hosts) {
    return fmt::format(fmt::runtime(cause.evidence), fmt::arg("psn", psn), fmt::arg("requester", requester_name(hosts)),
                       fmt::arg("responder", responder_name(hosts)));
}

void RetransmitCosts::add(const RetransmitCost& cost) {
    const auto found = std::ranges::find(list_, cost.cause, &RetransmitCost::cause);
    if (found == list_.end()) {
        list_.push_back(cost);
    } else {
        found->count += cost.count;
        found->time_lost += cost.time_lost;
        found->first_frame = std::min(found->first_frame, cost.first_frame);
    }
    std::ranges::sort(list_, {},
                      [](const RetransmitCost& it) { return std::tuple{-it.time_lost, it.first_frame, it.cause}; });
}

void RetransmitCosts::add(const RetransmitCosts& others) {
    for (const RetransmitCost& cost : others) add(cost);
}

void RetransmitCosts::limit_to(Duration total) {
    for (RetransmitCost& cost : list_) {
        cost.time_lost = std::min(cost.time_lost, std::max(total, Duration{}));
        total -= cost.time_lost;
    }
}

const RetransmitCost* RetransmitCosts::find(Cause cause) const {
    const auto found = std::ranges::find(list_, cause, &RetransmitCost::cause);
    return found == list_.end() ? nullptr : &*found;
}

Duration RetransmitCosts::time_lost() const {
    Duration total{};
    for (const RetransmitCost& cost : list_) total += cost.time_lost;
    return total;
}

}  // namespace rdmascope
