#include "engine/analysis/mad/mad_rules.hpp"

#include <utility>

#include "engine/analysis/events/limits.hpp"
#include "engine/analysis/events/wording.hpp"

namespace rdmascope::rules {
namespace {

constexpr std::string_view aborts = "The receiver aborts the transfer.";

std::string_view name_of_status(std::int64_t status) {
    constexpr auto aborts_from_118 = std::to_array<std::string_view>(
        {"the transfer took too long", "the last flag and the length disagree",
         "the first flag and the segment number disagree", "a bad type", "a window below the segment number",
         "a segment number that is too big", "an illegal status", "an unsupported version", "too many retries",
         "unspecified"});
    if (status == raw(RmppStatus::out_of_resources)) return "out of resources";
    const auto index = static_cast<std::size_t>(status - raw(RmppStatus::first_abort));
    return index < aborts_from_118.size() ? aborts_from_118.at(index) : "not defined";
}

template <typename Value>
FindingDetails about(const Observed& on, View<Rmpp> rmpp, const Field<Rmpp, Value>& field, std::string_view subject) {
    return {.place = field.within(on.packet.payload_at()),
            .seen = static_cast<std::int64_t>(rmpp[field]),
            .subject = subject};
}

std::optional<FindingDetails> first_header_fault(const Observed& on, View<Rmpp> rmpp) {
    const RmppType type = rmpp[Rmpp::type];
    const std::uint32_t segment = rmpp[Rmpp::segment];
    if (rmpp[Rmpp::version] != 1) return about(on, rmpp, Rmpp::version, "version is {}; expected 1");
    if (type < RmppType::data || type > RmppType::abort)
        return about(on, rmpp, Rmpp::type, "type is {}; expected 1 to 4");
    if (type == RmppType::stop || type == RmppType::abort) return std::nullopt;
    if (rmpp[Rmpp::status] != 0) return about(on, rmpp, Rmpp::status, "status is {} on data or an ACK; expected 0");
    if (type == RmppType::ack) {
        return rmpp[Rmpp::length_or_window] < segment
                   ? std::optional{about(on, rmpp, Rmpp::length_or_window,
                                         "window ends at {}, before the segment that is acknowledged")}
                   : std::nullopt;
    }
    if (segment == 0) return about(on, rmpp, Rmpp::segment, "segment number is {}; the first segment has number 1");
    if (rmpp[Rmpp::first] != (segment == 1))
        return about(on, rmpp, Rmpp::first, "first flag is {}; it must be set on segment 1 and on no other segment");
    return std::nullopt;
}

}  // namespace

constexpr Rule mad_unanswered{
    .id = "mad-unanswered",
    .severity = Severity::error,
    .title = "A MAD request has no complete response",
    .explanation =
        "A response matches the request that has the same TID, class and initiator. The finding is an error if the "
        "request or an unacknowledged segment was retransmitted, which shows a timeout. Otherwise it is a note, "
        "because the capture may have missed the response or ended too early. Linux Soft-RoCE never acknowledges a "
        "multi-segment response over IPv4.",
    .consequence = "Without a complete response, the initiator times out.",
    .describe =
        [](const Finding& f) {
            const std::string times = f.seen > 1 ? fill(", sent {seen} times,", f) : "";
            if (f.related == 0) return fmt::format("The request{} has no response in the capture.", times);
            return fmt::format("The response to the request{} starts at frame {} and is never complete: {}.", times,
                               f.related, f.subject);
        },
    .blame = Blame::nobody};

constexpr Rule mad_unmatched{
    .id = "mad-unmatched",
    .severity = Severity::warning,
    .title = "A MAD response matches no request",
    .explanation =
        "The capture holds no request with this response's TID and class from the host that the response goes to. The "
        "finding is a warning if that host waits for a response with this TID in another class. Otherwise it is a "
        "note, because the capture may have missed the request.",
    .consequence = "A receiver drops a response that it does not expect.",
    .describe = [](const Finding& f) {
        return fill(f.related != 0 ? "The response has class {seen:#04x}; the request with its TID (frame {related}) "
                                     "has class {expected:#04x}."
                                   : "The capture holds no request for this response of class {seen:#04x}.",
                    f);
    }};

constexpr Rule rmpp_header{.id = "rmpp-header",
                           .severity = Severity::error,
                           .title = "Malformed RMPP header",
                           .explanation =
                               "An active RMPP header must have version 1 and a known type. Segment numbers start at "
                               "1, and only segment 1 has the first flag. Data segments and ACKs must have status 0. "
                               "The window of an ACK must not end before the segment that it acknowledges.",
                           .consequence = aborts,
                           .describe = [](const Finding& f) {
                               return "The RMPP " + fmt::format(fmt::runtime(f.subject), f.seen.value_or(0)) + ".";
                           }};

constexpr Rule rmpp_length{
    .id = "rmpp-length",
    .severity = Severity::error,
    .title = "The lengths of an RMPP transfer disagree",
    .explanation =
        "The RMPP payload length counts the 220 bytes after the RMPP header of each segment, including the class "
        "header of each segment. The first segment announces the total, or 0 if the total is not known. The last "
        "segment gives only its own length. For example, a transfer of two full segments and a last one of 100 bytes "
        "announces 540.",
    .consequence = "A receiver aborts the transfer, or delivers data of the wrong length.",
    .describe = [](const Finding& f) {
        return fill(
            f.related != 0
                ? "The segments up to this one carry {seen} bytes{subject}; frame {related} announced {expected}."
                : "The last segment has a payload length of {seen} bytes; expected at least {expected} (the class "
                  "header) and at most 220.",
            f);
    }};

constexpr Rule rmpp_window{
    .id = "rmpp-window",
    .severity = Severity::warning,
    .title = "RMPP segments outside the window",
    .explanation =
        "A sender may send one segment, and after that only the segments that the window of the latest ACK allows. A "
        "capture can miss ACKs, so this is reported only if a later ACK shows the window and the segment is "
        "retransmitted. An ACK for more segments than the transfer has is also reported.",
    .consequence =
        "The receiver drops a segment beyond the window. An ACK beyond the last segment aborts the transfer.",
    .describe = [](const Finding& f) { return fill("Segment {seen} {subject} {expected} (frame {related}).", f); }};

constexpr Rule rmpp_aborted{.id = "rmpp-aborted",
                            .severity = Severity::error,
                            .title = "An RMPP transfer was stopped or aborted",
                            .explanation =
                                "A receiver sends STOP if it has no room for the transfer. Either side sends ABORT "
                                "after a protocol error or a timeout.",
                            .consequence = "The transfer is discarded, and the request fails.",
                            .describe =
                                [](const Finding& f) {
                                    return fmt::format("{} with status {}: {}.", f.subject, f.seen.value_or(0),
                                                       name_of_status(f.seen.value_or(0)));
                                },
                            .seen_is_a_code = true};

bool check_rmpp_header(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out) {
    if (const auto fault = first_header_fault(on, rmpp)) {
        out.push_back(make_finding(rmpp_header, on, *fault));
        return false;
    }
    const RmppType type = rmpp[Rmpp::type];
    if (type == RmppType::stop || type == RmppType::abort)
        out.push_back(
            make_finding(rmpp_aborted, on, about(on, rmpp, Rmpp::status, type == RmppType::stop ? "STOP" : "ABORT")));
    return true;
}

void RmppTransfer::on_data(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out) {
    const std::uint32_t segment = rmpp[Rmpp::segment];
    if (has_seen(segment)) {
        if (overrun_shown_in_ == 0 || segment <= overrun_window_end_) return;
        FindingDetails overrun = about(on, rmpp, Rmpp::segment, "was first sent beyond the window, which ended at");
        overrun.expected = overrun_window_end_;
        overrun.related = std::exchange(overrun_shown_in_, 0);
        out.push_back(make_finding(rmpp_window, on, overrun));
        return;
    }
    check_length(on, rmpp, out);
    highest_ = std::max(highest_, segment);
    if (seen_.intervals() <= limits::rmpp_gaps.max || has_seen(segment - 1) || has_seen(segment)) {
        seen_.add(segment, std::uint64_t{segment} + 1);
    } else {
        out.push_back(make_finding(limits::rmpp_gaps, {on.frame, on.time}));
    }
}

void RmppTransfer::check_length(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out) {
    const std::uint32_t segment = rmpp[Rmpp::segment];
    const std::uint32_t length = rmpp[Rmpp::length_or_window];
    const bool is_last = rmpp[Rmpp::last];
    const std::uint64_t carried =
        std::uint64_t{segment - 1} * rmpp_payload_size + (is_last ? length : rmpp_payload_size);
    const std::uint32_t least = rmpp_class_header_size(peek(rmpp.bytes(), MadHeader::management_class).value());
    FindingDetails fault = about(on, rmpp, Rmpp::length_or_window, is_last ? "" : " and more follow");

    if (segment == 1 && !is_last && length != 0 && total_ == 0) {
        announced_in_ = on.frame;
        payload_length_ = length;
        total_ = (length - 1) / rmpp_payload_size + 1;
    }
    if (is_last && (length < least || length > rmpp_payload_size)) {
        fault.expected = least;
        out.push_back(make_finding(rmpp_length, on, fault));
    } else if (announced_in_ != 0 && (is_last ? carried != payload_length_ : carried >= payload_length_)) {
        fault.seen = carried;
        fault.expected = payload_length_;
        fault.related = std::exchange(announced_in_, 0);
        out.push_back(make_finding(rmpp_length, on, fault));
    }
    if (!is_last) return;
    total_ = segment;
    payload_length_ = carried;
}

void RmppTransfer::on_ack(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out) {
    const std::uint32_t segment = rmpp[Rmpp::segment];
    if (announced_in_ != 0 && segment > total_) {
        FindingDetails fault = about(on, rmpp, Rmpp::segment, "is acknowledged, but the transfer ends at");
        fault.expected = total_;
        fault.related = announced_in_;
        out.push_back(make_finding(rmpp_window, on, fault));
        return;
    }
    acknowledged_ = std::max(acknowledged_, segment);
    if (rmpp[Rmpp::length_or_window] < window_end_) return;  // an old one
    window_end_ = rmpp[Rmpp::length_or_window];
    if (highest_ > window_end_) {
        overrun_shown_in_ = on.frame;
        overrun_window_end_ = window_end_;
    } else if (acknowledged_ >= highest_) {
        overrun_shown_in_ = 0;
    }
}

std::optional<std::uint64_t> RmppTransfer::data_length(MadClass kind) const {
    const std::uint64_t headers = std::uint64_t{total_} * rmpp_class_header_size(kind);
    return total_ != 0 && payload_length_ >= headers ? std::optional{payload_length_ - headers} : std::nullopt;
}

}  // namespace rdmascope::rules
