#include "engine/analysis/recovery/retransmissions.hpp"

#include "engine/analysis/events/wording.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

/// No path of a fabric is slower than another by this much more than a round trip.
constexpr Duration longest_reordering = std::chrono::milliseconds{20};

/// Whether the connection has stood still at this PSN for so long that only the timer can have sent it.
bool is_overdue(const Request& request, const Scoreboard& board) {
    const Request* next = board.in_flight().first_from(request.psn + 1);
    if (next == nullptr || request.psn != board.acknowledged_end()) return false;
    const Time since = std::max(next->first_sent.time, board.latest_progress().time);
    return request.time - since >= longest_reordering + board.round_trip();
}

}  // namespace

constexpr Rule rules::out_of_order{
    .id = "out-of-order",
    .severity = Severity::note,
    .title = "Packets are out of order",
    .explanation =
        "A request or READ response comes after a packet with a higher PSN, and no NAK or retransmission follows. "
        "Either the capture recorded the packets out of order, or the receiver accepts any order, as it must with "
        "adaptive routing or packet spraying. The depth is the greatest distance in PSNs: if PSN 10 comes after PSN "
        "14, the depth is 4. Each direction is reported once for its requests, and once for its READ responses.",
    .consequence = "No NAK asked for a retransmission, so this is reordering, not loss.",
    .describe = [](const Finding& f) {
        return fmt::format("{} came after a higher PSN, the first in this frame. The reordering depth is {}.",
                           counted(static_cast<std::uint64_t>(f.seen.value()), f.subject),
                           counted(static_cast<std::uint64_t>(f.expected.value()), "PSN"));
    }};

Finding note_reordering(const Reordering& reordering, std::string_view packets) {
    return make_finding(rules::out_of_order, reordering.first,
                        {.seen = reordering.packets, .expected = reordering.depth, .subject = packets});
}

/// A retry may skip PSNs that were acknowledged meanwhile, or that the capture lacks. But under selective repeat, a NAK
/// or the timer starts another retry at a higher PSN.
bool Retransmissions::continues_retry(const Request& request, bool is_asked_for, const Scoreboard& board) const {
    if (!may_continue_with(request.psn, board)) return false;
    const bool is_timers_turn = request.psn == board.acknowledged_end() &&
                                request.time - latest_time_ >= shortest_usual_timeout &&
                                request.time - board.latest_progress().time >= shortest_usual_timeout;
    return !is_timers_turn && (!is_asked_for || (request.psn == retry_end_ && retry_.packets > 1));
}

Retransmissions::Kind Retransmissions::classify(const Request& request, Placement placement, bool is_asked_for,
                                                const Scoreboard& board) const {
    if (continues_retry(request, is_asked_for, board)) return Kind::continues_retry;
    if (is_asked_for) return Kind::starts_retry;
    if (placement.arrival == Arrival::late) return is_overdue(request, board) ? Kind::starts_retry : Kind::overtaken;

    // The packets of one retry may overtake each other too.
    const bool was_one_packet = retry_.packets == 1 && retry_.went_on_at;
    const bool retry_is_recent =
        retry_.began.frame != 0 && request.time - retry_.began.time < tap_jitter && !was_one_packet;
    const bool retry_had_it =
        placement.previous != 0 ? placement.previous >= retry_.began.frame : request.psn == retry_.first_psn;
    return retry_is_recent && !retry_had_it ? Kind::continues_retry : Kind::starts_retry;
}

Retransmissions::Kind Retransmissions::add(const Request& request, Placement placement, bool is_asked_for,
                                           const Scoreboard& board, std::optional<PathMtu> mtu) {
    const Kind kind = classify(request, placement, is_asked_for, board);
    const Retry from_here{request.moment(), request.psn, placement.arrival == Arrival::late};
    const bool follows_row = !overtaken_row_.psns.empty() && request.psn > board.latest_request();
    if (kind == Kind::overtaken) {
        if (!follows_row) overtaken_row_ = {.as_retry = from_here, .before = reordering_};
        overtaken_row_.psns.push_back(request.psn);
        reordering_.add(request, board.psns().end() - 1 - request.psn);
        retry_end_.reset();
        return kind;
    }
    mistaken_.clear();
    if (kind == Kind::starts_retry) retry_ = follows_row ? overtaken_row_.as_retry : from_here;
    if (kind == Kind::starts_retry && follows_row) {
        reordering_ = overtaken_row_.before;
        mistaken_ = std::move(overtaken_row_.psns);
        count_ += mistaken_.size();
        retry_.packets = static_cast<std::uint32_t>(mistaken_.size());
    }
    overtaken_row_ = {};
    retry_end_ = request.end(mtu);
    latest_frame_ = request.frame;
    latest_time_ = request.time;
    ++count_;
    ++retry_.packets;
    retry_.last_psn = std::max(retry_.last_psn, request.psn);
    return kind;
}

}  // namespace rdmascope
