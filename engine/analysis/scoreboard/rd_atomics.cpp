#include "engine/analysis/scoreboard/rd_atomics.hpp"

#include <utility>

#include "engine/analysis/events/wording.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

/// A requester that misses a response goes back no further than its window of READs and atomics, which is seldom wider.
constexpr std::size_t kept_after_response = 16;

std::uint64_t bits_of(std::optional<std::int64_t> value) {
    return static_cast<std::uint64_t>(value.value());
}

std::string describe_duplicate(const Finding& f) {
    if (!f.subject.empty()) return rules::fill("{opcode} repeats a PSN of the {subject} in frame {related}.", f);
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
    report.raise_if_paired_for_sure(make_finding(rules::read_length, response,
                                                 {.place = response.place_of_psn(),
                                                  .seen = carried,
                                                  .expected = read.request.length,
                                                  .subject = info(response.opcode).ends_message() ? "" : " and go on",
                                                  .related = read.request.frame}));
}

}  // namespace

constexpr Rule rules::read_length{
    .id = "read-length",
    .severity = Severity::error,
    .title = "A READ does not get what it asked for",
    .explanation =
        "The responses to a READ must add up to the DMA length in its RETH, and end with the packet that completes "
        "it. Each response's place follows from its PSN and the path MTU, so a lost one does not mislead this rule.",
    .consequence = "The READ completes with a local length error (status 1) or a bad response (7).",
    .describe =
        [](const Finding& f) {
            return fill("The responses carry {seen} bytes{subject}; the READ in frame {related} asked for {expected}.",
                        f);
        },
    .blame = Blame::exchange};

constexpr Rule rules::read_depth{
    .id = "read-depth",
    .severity = Severity::warning,
    .title = "More READs in flight than CM agreed",
    .explanation =
        "Each side offers responder resources in its CM message: how many READs and atomics it takes at once. The "
        "requester's max_rd_atomic must not be higher. It is a note if the excess lasts so briefly that the capture's "
        "order may be to blame.",
    .consequence = "A conforming responder answers NAK invalid request; Linux Soft-RoCE forgets its oldest one.",
    .describe = [](const Finding& f) {
        return fill("This makes {seen} READs and atomics in flight; frame {related} offered {expected}.", f);
    }};

constexpr Rule rules::duplicate_differs{
    .id = "duplicate-differs",
    .severity = Severity::error,
    .title = "A READ or atomic is not sent again as it was",
    .explanation =
        "A READ that is sent again may resume partway, with its PSN, address and length moved together, but must lie "
        "within the original. An atomic must be the same request.",
    .consequence = dropped_silently,
    .describe = describe_duplicate,
    .blame = Blame::exchange,
    .compares_with_earlier = true};

constexpr Rule rules::atomic_repeated{
    .id = "atomic-repeated",
    .severity = Severity::error,
    .title = "A duplicate atomic gets another result",
    .explanation =
        "A responder must answer a duplicate atomic with the result that it saved, and not execute it again.",
    .consequence = "The operation has probably taken effect twice, and nobody is told.",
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

    const std::size_t offered = agreed.responder_resources.value_or(0);
    if (offered > 0 && depth > offered && !excess_)
        excess_ = {request.moment(), request.wire_psn, kept_[before - offered].request.psn, depth, request.opcode};
    kept_.insert(kept_.begin() + static_cast<std::ptrdiff_t>(before),
                 {.request = request, .latest_sent = request.moment(), .latest_psn = request.psn, .depth = depth});

    // A later response may have overtaken those of an incomplete one, so that stays as long as there is room.
    std::size_t forgotten = 0;
    while (forgotten + kept_after_response < acknowledged && kept_[forgotten].is_complete) ++forgotten;
    if (kept_.size() - forgotten > limits::rd_atomics.max) {
        if (forgotten >= acknowledged) report.raise(make_finding(limits::rd_atomics, request));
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
    if (first.is_cut || request.is_cut || first.is_damaged || request.is_damaged || !skipped) return;

    if (request.opcode == first.opcode &&
        resumes_within({request.address, request.length}, {first.address, first.length}, *skipped))
        return;
    report.raise(make_finding(rules::duplicate_differs, request,
                              {.seen = static_cast<std::int64_t>(request.address),
                               .expected = static_cast<std::int64_t>(first.address + *skipped),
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
