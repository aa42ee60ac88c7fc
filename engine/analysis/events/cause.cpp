#include "engine/analysis/events/cause.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace rdmascope {
namespace {

constexpr auto causes = std::to_array<CauseInfo>({
    {"unknown", "packets were retransmitted or asked for, and the capture does not show why",
     "The capture does not show why: it holds one direction only, or it lacks the packets that would tell.",
     "Capture both directions, at both hosts if you can, and run 'rdmascope compare'."},
    {"lost-before-tap", "a request was lost before the capture point",
     "The capture lacks its latest copy, so that was lost before the capture point, unless the capture missed it too.",
     "Check the drop and CRC counters between the requester and the capture point, and that PFC covers this traffic."},
    {"lost-after-tap", "a request passed the capture point and was lost after it, or dropped by the receiver",
     "It passed the capture point, so it was lost or overtaken after it, or dropped by the receiver.",
     "Check the drop and CRC counters between the capture point and the responder, and the responder's discards."},
    {"damaged", "a damaged or malformed packet was dropped", "It was damaged or malformed, so the receiver dropped it.",
     "See that packet's finding; for a wrong checksum, check the cables and optics before the capture point."},
    {"reordered", "a request was overtaken by a later one",
     "It was overtaken, not lost, but the responder takes requests only in order.",
     "Check for per-packet load balancing, in a bond or a switch."},
    {"answer-lost-before-tap", "an answer was lost before the capture point",
     "The request had arrived, but its answer was lost before the capture point, or overtaken.",
     "Check the drop and CRC counters between the responder and the capture point."},
    {"answer-lost-after-tap",
     "an answered request was sent again: the answer was lost after the capture point, or the retransmission is "
     "spurious because the timer is shorter than the round trip",
     "Its answer had passed the capture point. Either that was lost after it, or the requester's timer is shorter "
     "than the round trip.",
     "Check the way from the capture point back to the requester, and the QP's timeout."},
    {"timeout", "a request timed out: it was lost after the capture point, or its answer before it",
     "The capture holds no answer: the request was lost after the capture point, or its answer before it.",
     "Check the drop counters between the capture point and the responder, in both directions."},
    {"spurious", "a retransmission was spurious: the timer is shorter than the round trip",
     "The earlier copy was answered too, or no answer could have come by then, so this is spurious: the timer is "
     "shorter than the round trip.",
     "Raise the QP's timeout, or the first timeout of the adapter's adaptive retransmission."},
    {"receiver-not-ready", "the receive queue was empty", "",
     "Post more receives, or post them sooner; a smaller min_rnr_timer shortens each wait."},
    {"cm-timeout", "a CM message timed out", "",
     "Check for drops on the path, and for an application that is slow to accept."},
    {"pause", "a pause frame stopped its priority", "",
     "Look for the full buffer behind the port that pauses: a slow receiver, or many senders to one."},
    {"new-connection", "", "But the answer comes from a new QP, so this is a new connection on the same QPN.", ""},
});
static_assert(causes.size() == raw(Cause::new_connection) + 1);

}  // namespace

const CauseInfo& info(Cause cause) {
    return causes.at(raw(cause));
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
