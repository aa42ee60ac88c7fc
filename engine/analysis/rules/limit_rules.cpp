#include "engine/analysis/rules/limit_rules.hpp"

#include "engine/analysis/rules/wording.hpp"

namespace rdmascope::rules {
namespace {

struct LimitText {
    std::string_view what;
    std::string_view effect;
    Severity severity = Severity::note;
};

constexpr std::string_view following_ends =
    "From here on each packet is only checked on its own, and verdicts tell how things stood here. Split the capture "
    "by time (editcap -c) or by host.";
constexpr std::string_view oldest_are_forgotten =
    "The oldest are forgotten: they get no link to an answer, no latency and no check of their response.";
constexpr std::string_view frame_is_skipped = "Any RDMA in such frames is not checked.";

/// In the order of Limit.
constexpr auto limit_texts = std::to_array<LimitText>({
    {"connections", following_ends, Severity::warning},
    {"MAD transactions", following_ends, Severity::warning},
    {"packets of one QP that await an answer", oldest_are_forgotten},
    {"packets of all QPs that await an answer", oldest_are_forgotten},
    {"RMPP segments behind a missing one",
     "Further ones are not remembered, so a transfer may seem incomplete unless it is acknowledged."},
    {"link headers, tags, tunnels and IP headers in one frame", frame_is_skipped},
    {"bytes of IPv6 extension headers", frame_is_skipped},
    {"ports and priorities that pause", "The pause frames of further ones are not counted."},
    {"stalls", "Later ones are not compared with each other; each connection's own figures stay whole."},
});
static_assert(limit_texts.size() == raw(Limit::stalls) + 1);

}  // namespace

constexpr Rule limit_reached{
    .id = "limit-reached",
    .severity = Severity::warning,
    .title = "A limit of the analysis",
    .explanation =
        "The analyser bounds its memory and its work for each frame. This names the first frame that goes beyond one "
        "of "
        "those bounds, and what is no longer checked. It is a warning if connections are no longer followed.",
    .consequence = "It says nothing about the traffic.",
    .describe = [](const Finding& f) { return fill("This goes beyond the limit of {expected} {subject}.", f); },
    .once_per_capture = true};

Finding make_note(Limit limit, std::size_t most, const Moment& at) {
    const LimitText& text = limit_texts.at(raw(limit));
    Finding finding = make_finding(limit_reached, at, {.expected = most, .subject = text.what, .outcome = text.effect});
    finding.severity = text.severity;
    return finding;
}

}  // namespace rdmascope::rules
