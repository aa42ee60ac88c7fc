#include "engine/analysis/scoreboard/rd_atomics.hpp"

#include <utility>

#include "engine/analysis/events/wording.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

/// A requester that misses a response goes back no further than its window of READs and atomics, which is seldom wider.
constexpr std::size_t kept_after_response = 16;

/// CM cannot agree on more READs and atomics in flight.
constexpr std::size_t max_rd_atomic = 255;

std::uint64_t bits_of(std::optional<std::int64_t> value) {
    return static_cast<std::uint64_t>(value.value());
}

std::string describe_duplicate(const Finding& f) {
    if (!f.subject.empty()) return rules::fill("{opcode} reuses a PSN of the {subject} in frame {related}.", f);
    if (f.seen == f.expected)
        return rules::fill("{opcode} is retransmitted, and reaches beyond the end of the READ in frame {related}.", f);
    return fmt::format("{} is retransmitted with address {:#x}; expected {:#x}, from frame {}.", to_string(f.opcode),
                       bits_of(f.seen), bits_of(f.expected), f.related);
}

/// The bytes of a READ that lie before this PSN. Nothing if that takes the MTU, and it is not known.
std::optional<std::uint64_t> bytes_before(RelativePsn psn, const Request& read, std::optional<PathMtu> mtu) {
    if (psn == read.psn) return 0;
    return mtu ? std::optional{static_cast<std::uint64_t>(psn - read.psn) * bytes_in(*mtu)} : std::nullopt;
}

void check_length(const RdAtomic& read, const Response& response, std::optional<PathMtu> mtu, Reporter& report) {
    const auto before = bytes_before(response.psn, read.request, mtu);
    // A READ that is retransmitted may ask for less.
    if (read.was_retransmitted() || read.request.is_cut || read.request.is_malformed || !before) return;

    const std::uint64_t carried = *before + response.length;
    if (message_adds_up(carried, read.request.length, info(response.opcode))) return;
    report.raise_if_paired_for_sure(
        make_finding(rules::read_length, response,
                     {.place = response.place_of_psn(),
                      .seen = carried,
                      .expected = read.request.length,
                      .subject = info(response.opcode).ends_message() ? "" : " and have not ended",
                      .related = read.request.frame}));
}

}  // namespace

constexpr Rule rules::read_length{
    .id = "read-length",
    .severity = Severity::error,
    .title = "The READ responses do not match the DMA length",
    .explanation =
        "The payloads of the responses to a READ must add up to the DMA length in its RETH, and the response that "
        "reaches that length must be a Last or Only packet. For example, with a path MTU of 1024, a READ of 2500 bytes "
        "gets 1024, 1024 and 452 bytes. The offset of each response is computed from its PSN, so a lost response does "
        "not cause this finding.",
    .consequence = "The READ completes with local length error (status 1) or bad response (status 7).",
    .describe =
        [](const Finding& f) {
            return fill("The responses carry {seen} bytes{subject}; the READ in frame {related} asked for {expected}.",
                        f);
        },
    .blame = Blame::exchange};

constexpr Rule rules::read_depth{
    .id = "read-depth",
    .severity = Severity::warning,
    .title = "More outstanding READs and atomics than agreed by CM",
    .explanation =
        "The responder resources in a CM message say how many READs and atomics its sender accepts at a time. The "
        "requester's max_rd_atomic must not be higher. For example, with 4 responder resources, a fifth READ must wait "
        "until the first completes. The finding is a note if the excess is so short that the capture may have recorded "
        "the packets out of order.",
    .consequence =
        "A conforming responder sends a NAK (invalid request). Linux Soft-RoCE forgets its oldest READ or atomic.",
    .describe = [](const Finding& f) {
        return fill(
            "{requester} now has {seen} READs and atomics outstanding; {responder} allowed {expected} in frame "
            "{related}.",
            f);
    }};

constexpr Rule rules::duplicate_differs{
    .id = "duplicate-differs",
    .severity = Severity::error,
    .title = "A retransmitted READ or atomic differs from the original",
    .explanation =
        "A retransmitted READ may resume in the middle, but must stay within the original READ. Its PSN, address and "
        "length must move together: with a path MTU of 1024, a PSN that is higher by 2 needs an address that is higher "
        "by 2048. A retransmitted atomic must be the same request.",
    .consequence = dropped_silently,
    .describe = describe_duplicate,
    .blame = Blame::exchange,
    .compares_with_earlier = true};

constexpr Rule rules::atomic_repeated{
    .id = "atomic-repeated",
    .severity = Severity::error,
    .title = "A duplicate atomic gets a different result",
    .explanation =
        "A responder must respond to a duplicate atomic with the saved result, and must not execute the atomic again.",
    .consequence = "The atomic was probably executed twice, and neither application gets an error.",
    .describe =
        [](const Finding& f) {
            return fmt::format("The original value is {:#x}; for the same PSN it was {:#x} in frame {}.",
                               bits_of(f.seen), bits_of(f.expected), f.related);
        },
    .blame = Blame::exchange};

void RdAtomics::add(const Request& request, RelativePsn acknowledged_end, std::optional<PathMtu> mtu,
                    const CmQpParams& agreed, Reporter& report) {
    const auto count_while = [&](auto holds) {
        return static_cast<std::size_t>(std::ranges::partition_point(kept_, holds) - kept_.begin());
    };
    const std::size_t acknowledged =
        count_while([&](const RdAtomic& it) { return it.request.end(mtu) <= acknowledged_end; });
    const std::size_t before = count_while([&](const RdAtomic& it) { return it.request.psn < request.psn; });
    const auto depth = static_cast<std::uint16_t>(before - std::min(before, acknowledged) + 1);
    max_depth_ = std::max(max_depth_, depth);

    const std::size_t offered = agreed.responder_resources.value_or(0);
    if (offered > 0 && depth > offered && !excess_)
        excess_ = {request.moment(), request.wire_psn, kept_[before - offered].request.psn, depth, request.opcode};
    kept_.insert(kept_.begin() + static_cast<std::ptrdiff_t>(before),
                 {.request = request, .latest_sent = request.moment(), .latest_psn = request.psn, .depth = depth});

    // A later response may have overtaken those of an incomplete one, so that stays longer.
    std::size_t forgotten = 0;
    while (forgotten + (kept_[forgotten].is_complete ? kept_after_response : max_rd_atomic) < acknowledged) ++forgotten;
    if (kept_.size() - forgotten > limits::rd_atomics.max) {
        report.raise(make_finding(limits::rd_atomics, request));
        ++forgotten;
    }
    kept_.erase(kept_.begin(), kept_.begin() + static_cast<std::ptrdiff_t>(forgotten));
    responses_.remove(INT64_MIN, kept_.front().request.psn);
}

void RdAtomics::on_retransmission(const Request& request, std::optional<PathMtu> mtu, Reporter& report) {
    RdAtomic* known = find_to_update(request.psn, mtu);
    if (known == nullptr) return;
    known->latest_sent = request.moment();
    known->latest_psn = request.psn;
    known->is_response_overtaken = false;
    const Request& first = known->request;
    const auto skipped = bytes_before(request.psn, first, mtu);
    if (first.is_cut || request.is_cut || first.is_damaged || request.is_damaged) return;

    if (request.opcode == first.opcode &&
        (!skipped || resumes_within({request.address, request.length}, {first.address, first.length}, *skipped)))
        return;
    report.raise(make_finding(rules::duplicate_differs, request,
                              {.seen = static_cast<std::int64_t>(request.address),
                               .expected = static_cast<std::int64_t>(first.address + skipped.value_or(0)),
                               .subject = request.opcode != first.opcode ? to_string(info(first.opcode).operation) : "",
                               .related = first.frame}));
}

const RdAtomic* RdAtomics::on_response(const Response& response, FrameNumber overtaker, std::optional<PathMtu> mtu,
                                       const CmQpParams& agreed, Reporter& report) {
    RdAtomic* known = find_to_update(response.psn, mtu);
    if (known == nullptr) return nullptr;
    known->is_response_overtaken |= overtaker > known->latest_sent.frame;
    // A requester that takes responses only in order has dropped those that came too early.
    forget_responses_from(response.psn + 1);
    responses_.add(response.psn, response.psn + 1);
    if (known->request.completed_by() != response.operation()) return nullptr;
    if (known->first_response == 0) {
        known->first_response = response.frame;
        known->original = response.original;
    } else if (known->original && response.original && known->original != response.original) {
        report.raise(make_finding(rules::atomic_repeated, response,
                                  {.place = AtomicAckEth::original.within(response.bth_at + Bth::size + Aeth::size),
                                   .seen = static_cast<std::int64_t>(*response.original),
                                   .expected = static_cast<std::int64_t>(*known->original),
                                   .related = known->first_response}));
    }
    if (known->request.is_read()) check_length(*known, response, mtu, report);
    if (!info(response.opcode).ends_message() || std::exchange(known->is_complete, true)) return nullptr;
    check_depth(*known, response, agreed, report);
    return known;
}

void RdAtomics::check_depth(const RdAtomic& completed, const Response& response, const CmQpParams& agreed,
                            Reporter& report) {
    if (!excess_ || completed.request.psn < excess_->oldest) return;
    const Excess excess = *excess_;
    excess_.reset();
    if (completed.request.psn != excess.oldest || response.frame < excess.frame || completed.was_retransmitted())
        return;

    // Within the jitter, the capture may have recorded this response late.
    const Severity severity = response.time - excess.time >= tap_jitter ? Severity::warning : Severity::note;
    if (reported_depth_ >= severity) return;
    reported_depth_ = severity;
    Finding finding =
        make_finding(rules::read_depth, excess,
                     {.seen = excess.depth, .expected = agreed.responder_resources, .related = agreed.frame});
    finding.severity = severity;
    report.raise(finding);
}

const RdAtomic* RdAtomics::find(RelativePsn psn, std::optional<PathMtu> mtu) const {
    const auto after = std::ranges::partition_point(kept_, [&](const RdAtomic& it) { return it.request.psn <= psn; });
    return after != kept_.begin() && psn < std::prev(after)->request.end(mtu) ? &*std::prev(after) : nullptr;
}

bool RdAtomics::lacks_response_before(RelativePsn psn, std::optional<PathMtu> mtu) const {
    const auto after = std::ranges::partition_point(kept_, [&](const RdAtomic& it) { return it.request.psn < psn; });
    const std::span earlier{kept_.begin(), after};
    return std::ranges::any_of(earlier.last(std::min(earlier.size(), kept_after_response)), [&](const RdAtomic& it) {
        const RelativePsn end = std::min(it.request.end(mtu), psn);
        return responses_.count(it.request.psn, end) < end - it.request.psn;
    });
}

RdAtomic* RdAtomics::find_to_update(RelativePsn psn, std::optional<PathMtu> mtu) {
    const RdAtomic* found = find(psn, mtu);
    return found != nullptr ? &kept_[static_cast<std::size_t>(found - kept_.data())] : nullptr;
}

}  // namespace rdmascope
