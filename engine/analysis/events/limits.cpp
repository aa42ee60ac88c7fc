#include "engine/analysis/events/limits.hpp"

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {

constexpr Rule rules::limit_reached{
    .id = "limit-reached",
    .severity = Severity::warning,
    .title = "A limit of the analysis was reached",
    .explanation =
        "The analysis limits its memory and its work for each frame. This finding names the first frame that exceeds a "
        "limit, and says what is no longer checked. It is a warning if connections are no longer tracked.",
    .consequence = "This finding does not mean that the traffic has a fault.",
    .describe =
        [](const Finding& f) {
            // The subject is in the plural.
            return fill(f.expected == 1 ? "This frame exceeds the limit on {subject}, which is 1."
                                        : "This frame exceeds the limit of {expected} {subject}.",
                        f);
        },
    .once_per_capture = true};

Finding make_finding(const Limit& limit, const Moment& at, std::optional<std::size_t> max) {
    Finding finding =
        make_finding(rules::limit_reached, at,
                     {.expected = max.value_or(limit.max), .subject = limit.what, .outcome = limit.beyond});
    finding.severity = limit.severity.value();
    return finding;
}

}  // namespace rdmascope
