#include "engine/analysis/stream/fetches.hpp"

#include <utility>

#include "engine/analysis/rules/response_rules.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

/// CM can agree on no more.
constexpr std::size_t max_in_flight = 256;
constexpr std::size_t max_answered = 16;

void check_length(const Fetch& fetch, const Response& response, std::optional<PathMtu> mtu, Reporter& report) {
    const auto index = static_cast<std::uint32_t>(response.psn - fetch.request.psn);
    // A READ that is sent again may ask for less.
    if (fetch.was_resent() || fetch.request.is_cut || fetch.request.is_malformed || (!mtu && index > 0)) return;

    const std::uint64_t before = mtu ? std::uint64_t{index} * bytes_in(*mtu) : 0;
    const std::uint64_t carried = before + response.length;
    const bool ends = info(response.opcode).ends_message();
    if (message_adds_up(carried, fetch.request.length, info(response.opcode))) return;
    report.raise_if_paired_for_sure(make_finding(rules::read_length, response,
                                                 {.place = response.place_of_psn(),
                                                  .seen = carried,
                                                  .expected = fetch.request.length,
                                                  .subject = ends ? "" : " and go on",
                                                  .related = fetch.request.frame}));
}

}  // namespace

void Fetches::add(const Request& request, std::optional<Psn> answered, std::optional<PathMtu> mtu,
                  const Agreement& agreed) {
    const auto has_passed = [&](const Fetch& fetch) {
        return answered && *answered - (fetch.request.psn + fetch.psns(mtu) - 1) >= 0;
    };
    const auto passed = static_cast<std::size_t>(std::ranges::partition_point(kept_, has_passed) - kept_.begin());
    const std::size_t forgotten =
        passed > max_answered ? passed - max_answered : std::size_t{kept_.size() > max_in_flight + passed};
    const auto at =
        std::ranges::partition_point(kept_, [&](const Fetch& it) { return request.psn - it.request.psn > 0; });
    const auto before = static_cast<std::size_t>(at - kept_.begin());
    const auto depth = static_cast<std::uint16_t>(before - std::min(before, passed) + 1);

    const std::size_t limit = agreed.responder_resources.value_or(0);
    if (limit > 0 && depth > limit && excess_.frame == 0)
        excess_ = {request.moment(), request.psn, kept_[before - limit].request.psn, depth, request.opcode};

    kept_.insert(at, {.request = request, .latest_sent = request.moment(), .latest_psn = request.psn, .depth = depth});
    kept_.erase(kept_.begin(), kept_.begin() + static_cast<std::ptrdiff_t>(forgotten));
}

void Fetches::repeat(const Request& request, std::optional<PathMtu> mtu, Reporter& report) {
    Fetch* fetch = find_to_update(request.psn, mtu);
    if (fetch == nullptr) return;
    fetch->latest_sent = request.moment();
    fetch->latest_psn = request.psn;
    const Request& first = fetch->request;
    const auto index = static_cast<std::uint32_t>(request.psn - first.psn);
    if (first.is_cut || request.is_cut || first.damaged || request.damaged || (!mtu && index > 0)) return;

    const std::uint64_t skipped = mtu ? std::uint64_t{index} * bytes_in(*mtu) : 0;
    if (request.opcode == first.opcode &&
        resumes_within({request.address, request.length}, {first.address, first.length}, skipped))
        return;
    report.raise(make_finding(rules::duplicate_differs, request,
                              {.seen = static_cast<std::int64_t>(request.address),
                               .expected = static_cast<std::int64_t>(first.address + skipped),
                               .subject = request.opcode != first.opcode ? to_string(info(first.opcode).operation) : "",
                               .related = first.frame}));
}

const Fetch* Fetches::on_response(const Response& response, std::optional<PathMtu> mtu, const Agreement& agreed,
                                  Reporter& report) {
    Fetch* fetch = find_to_update(response.psn, mtu);
    if (fetch == nullptr || fetch->request.completed_by() != response.operation()) return nullptr;
    if (fetch->first_answer == 0) {
        fetch->first_answer = response.frame;
        fetch->original = response.original;
    } else if (fetch->original && response.original && fetch->original != response.original) {
        report.raise(make_finding(rules::atomic_repeated, response,
                                  {.place = AtomicAckEth::original.within(response.bth_at + Bth::size + Aeth::size),
                                   .seen = static_cast<std::int64_t>(*response.original),
                                   .expected = static_cast<std::int64_t>(*fetch->original),
                                   .related = fetch->first_answer}));
    }
    if (fetch->request.is_read()) check_length(*fetch, response, mtu, report);
    if (!info(response.opcode).ends_message() || std::exchange(fetch->is_complete, true)) return nullptr;
    check_depth(*fetch, response, agreed, report);
    return fetch;
}

void Fetches::check_depth(const Fetch& completed, const Response& response, const Agreement& agreed, Reporter& report) {
    if (excess_.frame == 0 || completed.request.psn - excess_.oldest < 0) return;
    const Excess excess = std::exchange(excess_, {});
    if (completed.request.psn != excess.oldest || response.frame < excess.frame) return;
    // Within the jitter, the capture may have recorded this response late.
    const bool is_certain = response.time - excess.time >= tap_jitter;
    if (completed.was_resent() || has_warned_of_depth_ || (std::exchange(has_noted_depth_, true) && !is_certain))
        return;
    has_warned_of_depth_ = is_certain;
    Finding finding =
        make_finding(rules::read_depth, excess,
                     {.seen = excess.depth, .expected = agreed.responder_resources, .related = agreed.frame});
    if (!is_certain) finding.severity = Severity::note;
    report.raise(finding);
}

const Fetch* Fetches::find(Psn psn, std::optional<PathMtu> mtu) const {
    const auto behind = std::ranges::partition_point(kept_, [&](const Fetch& it) { return psn - it.request.psn >= 0; });
    if (behind == kept_.begin()) return nullptr;
    const Fetch& fetch = *std::prev(behind);
    return static_cast<std::uint32_t>(psn - fetch.request.psn) < fetch.psns(mtu) ? &fetch : nullptr;
}

Fetch* Fetches::find_to_update(Psn psn, std::optional<PathMtu> mtu) {
    const Fetch* found = find(psn, mtu);
    return found != nullptr ? &kept_[static_cast<std::size_t>(found - kept_.data())] : nullptr;
}

}  // namespace rdmascope
