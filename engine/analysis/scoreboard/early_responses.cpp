#include "engine/analysis/scoreboard/early_responses.hpp"

#include <utility>

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {
namespace {

/// A capture may misplace one exchange by any time, as when it swaps two frames. It does not misplace several.
constexpr std::uint32_t convincing_exchanges = 3;

/// A capture also does not misplace a frame and then miss this many requests before it.
constexpr RelativePsn convincing_distance = 64;

}  // namespace

constexpr Rule rules::ghost_ack{
    .id = "ghost-ack",
    .severity = Severity::warning,
    .title = "Response to a PSN that was never sent",
    .explanation =
        "A response names a PSN that is higher than the PSN of every request, and the later requests and responses "
        "continue from the lower PSNs. The response comes from an earlier connection on this QPN, or from a faulty "
        "responder. A response that the capture only recorded too early, or whose request the capture missed, is not "
        "reported.",
    .consequence = "The requester drops the response silently.",
    .describe = [](const Finding& f) {
        return fill(
            "{opcode} from {responder} names PSN {seen}; the requests had only reached PSN {expected} by frame "
            "{related}.",
            f);
    }};

void EarlyResponses::add(const Response& response) {
    held_.insert(std::ranges::upper_bound(held_, response.psn, {}, &Held::psn), Held{response});
}

std::optional<Response> EarlyResponses::take(RelativePsn end) {
    if (held_.empty() || (held_.front().psn >= end && held_.size() <= limits::early_responses.max)) return std::nullopt;
    const Response first = static_cast<const Response&>(held_.front());
    held_.erase(held_.begin());
    return first;
}

void EarlyResponses::check_for_ghosts(const Request& request, const Response& response, Reporter& report) {
    std::erase_if(held_, [&](Held& held) {
        if (held.frame > request.first_sent.frame) return false;
        if (held.passed_by++ == 0) {
            held.first_passing = response.frame;
            held.acknowledged = response.wire_psn;
        }
        const bool counts_fewer_messages = held.msn && response.msn && Psn{*response.msn} - Psn{*held.msn} > 0;
        const bool is_long_past = held.passed_by >= convincing_exchanges && response.time - held.time >= tap_jitter;
        if (counts_fewer_messages || is_long_past) report.raise_if_paired_for_sure(ghost(held));
        return counts_fewer_messages || is_long_past;
    });
}

std::vector<Response> EarlyResponses::finish(RelativePsn end, Reporter& report) {
    std::vector<Response> rest;
    for (const Held& held : std::exchange(held_, {})) {
        if (held.passed_by > 0 && held.psn - end >= convincing_distance) {
            report.raise_if_paired_for_sure(ghost(held));
        } else {
            rest.push_back(static_cast<const Response&>(held));
        }
    }
    return rest;
}

Finding EarlyResponses::ghost(const Held& held) {
    return make_finding(rules::ghost_ack, held,
                        {.place = held.place_of_psn(),
                         .seen = held.wire_psn.value(),
                         .expected = held.acknowledged.value(),
                         .related = held.first_passing});
}

}  // namespace rdmascope
