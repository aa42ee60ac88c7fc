#include "engine/analysis/stream/early_answers.hpp"

#include <utility>

#include "engine/analysis/rules/response_rules.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t max_held = 64;

/// A capture may misplace one exchange by any time, as when it swaps two frames. It does not misplace several.
constexpr std::uint32_t convincing_exchanges = 3;

/// Nor does it misplace a frame and then lose all these requests before it.
constexpr std::int32_t convincing_distance = 64;

}  // namespace

void EarlyAnswers::add(const Response& response) {
    held_.insert(std::ranges::partition_point(held_, [&](const Held& it) { return response.psn - it.psn >= 0; }),
                 Held{response});
}

std::optional<Response> EarlyAnswers::take_before(Psn end) {
    if (held_.empty() || held_.front().psn - end >= 0) return std::nullopt;
    const Response first = static_cast<const Response&>(held_.front());
    held_.erase(held_.begin());
    return first;
}

std::optional<Response> EarlyAnswers::take_surplus() {
    return held_.size() > max_held ? take_before(held_.front().psn + 1) : std::nullopt;
}

void EarlyAnswers::weigh(const Request& request, const Response& answer, Reporter& report) {
    std::erase_if(held_, [&](Held& held) {
        if (held.frame > request.first_sent.frame) return false;
        if (held.passed_by++ == 0) {
            held.first_passing = answer.frame;
            held.sent = answer.psn;
        }
        const bool counts_fewer_messages = held.msn && answer.msn && Psn{*answer.msn} - Psn{*held.msn} > 0;
        const bool is_long_past = held.passed_by >= convincing_exchanges && answer.time - held.time >= tap_jitter;
        if (counts_fewer_messages || is_long_past) report.raise_if_paired_for_sure(ghost(held));
        return counts_fewer_messages || is_long_past;
    });
}

std::vector<Response> EarlyAnswers::finish(Psn end, Reporter& report) {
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

Finding EarlyAnswers::ghost(const Held& held) {
    return make_finding(rules::ghost_ack, held,
                        {.place = held.place_of_psn(),
                         .seen = held.psn.value(),
                         .expected = held.sent.value(),
                         .related = held.first_passing});
}

}  // namespace rdmascope
