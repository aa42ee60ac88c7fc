#include "engine/analysis/recovery/retry_counter.hpp"

#include "engine/analysis/events/wording.hpp"

namespace rdmascope {
namespace {

constexpr std::string_view retry_count_name = "retry count";
constexpr std::string_view rnr_retry_count_name = "RNR retry count";

}  // namespace

constexpr Rule rules::retry_count{
    .id = "retry-count",
    .severity = Severity::warning,
    .title = "More retries than agreed by CM",
    .explanation =
        "CM sets how often a request may be retried without progress. The retry count applies after timeouts and "
        "sequence NAKs, the RNR retry count after RNR NAKs, and the max CM retries to a REQ or REP. For example, a "
        "retry count of 3 allows 4 transmissions. Retries that come long before the agreed timeout are not counted.",
    .consequence = "The application learns of a failure later than it expects, or never.",
    .describe = [](const Finding& f) {
        return fill("This is retry {seen}; CM agreed on a {subject} of {expected}.", f);
    }};

constexpr Rule rules::retries_exhausted{
    .id = "retries-exhausted",
    .severity = Severity::error,
    .title = "Retry count exhausted",
    .explanation =
        "A sequence NAK or an RNR NAK asks for a retry, but the requester has already used all the retries that CM "
        "agreed, and no retransmission follows. For example, with a retry count of 0, the first sequence NAK ends the "
        "connection.",
    .consequence =
        "The request fails with retry exceeded (status 12), or after an RNR NAK with RNR retry exceeded (status 13).",
    .describe =
        [](const Finding& f) {
            return fill(
                "The {subject} of {requester} is exhausted: this NAK asks for another retry, and CM agreed on {seen} "
                "(frame {related}).",
                f);
        },
    .blame = Blame::nobody};

void RetryCounter::add(const RecoveryEpisode& episode, RelativePsn from, const Request& request,
                       const CmQpParams& agreed, Reporter& report) {
    if (psn != from) *this = {from};
    due = {};
    ++in_silence;
    if (episode.cause == Cause::response_lost_after_tap) ++answered;
    if (episode.trigger == Trigger::timer && episode.wait > Duration{}) {
        latest_wait = episode.wait;
        shortest_wait = std::min(shortest_wait, latest_wait);
    }
    const auto raise = [&](std::string_view subject, std::uint32_t seen) {
        report.raise(make_finding(rules::retry_count, request,
                                  {.seen = seen, .expected = seen - 1, .subject = subject, .related = agreed.frame}));
    };
    if (episode.trigger == Trigger::rnr_nak) {
        counted = 0;
        const std::uint8_t limit = agreed.rnr_retry_count.value_or(max_retry_count);
        if (not_ready++ == limit && limit != max_retry_count) raise(rnr_retry_count_name, not_ready);
        return;
    }
    // Adapters that retry ahead of the agreed timeout do not count that. Without the responses, progress cannot be
    // seen.
    const bool is_early = !episode.is_nak() && agreed.ack_timeout && episode.wait < timeout_of(*agreed.ack_timeout) / 2;
    if (is_early || episode.response == ResponseSeen::not_captured || episode.request == RequestSeen::not_captured)
        return;
    const std::uint8_t limit = agreed.retry_count.value_or(max_retry_count);
    if (counted++ != limit) return;
    if (limit == max_retry_count) {
        report.note(has_growing_timer() ? rules::Quirk::adaptive_retransmission : rules::Quirk::endless_retries,
                    request);
    } else {
        raise(retry_count_name, counted);
    }
}

bool RetryCounter::is_exhausted(const CmQpParams& agreed) const {
    const auto limit = is_due_to_rnr ? agreed.rnr_retry_count : agreed.retry_count;
    return due.frame != 0 && limit != max_retry_count && limit == (is_due_to_rnr ? not_ready : counted);
}

Finding RetryCounter::exhaustion(const CmQpParams& agreed) const {
    return make_finding(rules::retries_exhausted, due,
                        {.seen = is_due_to_rnr ? not_ready : counted,
                         .subject = is_due_to_rnr ? rnr_retry_count_name : retry_count_name,
                         .related = agreed.frame});
}

}  // namespace rdmascope
