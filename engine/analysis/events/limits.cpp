#include "engine/analysis/events/limits.hpp"

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {

constexpr Rule rules::limit_reached{
    .id = "limit-reached",
    .severity = Severity::warning,
    .title = "A limit of the analysis",
    .explanation =
        "The analysis has limits on its memory and on its work for each frame. This finding names the first frame that "
        "goes beyond one of them, and says what is no longer checked. It is a warning if connections are no longer "
        "followed.",
    .consequence = "It says nothing about the traffic.",
    .describe = [](const Finding& f) { return fill("This goes beyond the limit of {expected} {subject}.", f); },
    .once_per_capture = true};

Finding make_finding(const Limit& limit, const Moment& at, std::optional<std::size_t> max) {
    Finding finding =
        make_finding(rules::limit_reached, at,
                     {.expected = max.value_or(limit.max), .subject = limit.what, .outcome = limit.beyond});
    finding.severity = limit.severity.value();
    return finding;
}

}  // namespace rdmascope
