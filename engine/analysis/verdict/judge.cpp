#include "engine/analysis/verdict/judge.hpp"

#include "engine/analysis/verdict/congestion.hpp"

namespace rdmascope {
namespace {

bool is_one_sided(const ConnectionSummary& summary) {
    const auto lacks_requests = [](const ConnectionEnd& end) { return end.has_responses && end.traffic.packets == 0; };
    return summary.is_reliable() &&
           (summary.continued_as || summary.has_one_direction() || std::ranges::any_of(summary.ends, lacks_requests));
}

/// Whether the capture shows that the work was done, apart from what is still in flight when it ends.
bool shows_completion(const ConnectionSummary& summary) {
    const auto& [one, other] = summary.ends;
    const std::optional<CmProgress>& cm = summary.cm;
    if (one.traffic.packets + other.traffic.packets == 0)
        return !cm || ((cm->established || cm->closed != 0) && cm->routes[0] && cm->routes[1]);
    if (!summary.is_reliable()) {
        const auto has_gaps = [&](const ConnectionEnd& end) {
            return end.missing + end.datagrams.missing + end.datagrams.repeats > 0 ||
                   end.traffic.first_route().is_to_nobody();
        };
        return !has_gaps(one) && !has_gaps(other);
    }
    if (one.overdue || other.overdue) return false;
    return !summary.has_unfinished_work() || ((one.has_responses || other.has_responses) && (!cm || cm->closed == 0));
}

class Judge {
public:
    Judge(ConnectionSummary& summary, const Connection& connection) : summary_{summary}, connection_{connection} {}

    Verdict verdict() {
        if (summary_.is_sampled) return Verdict::inconclusive;
        if (const auto failure = find_failure()) return *failure;
        if (summary_.snap_length_needed != 0) return Verdict::inconclusive;
        if (any_end([](const auto&, const auto& responder) { return responder.naks.not_ready > 0; }))
            return Verdict::receiver_not_ready;
        if (is_one_sided(summary_)) return Verdict::one_sided;
        if (is_incomplete()) return Verdict::incomplete;
        if (!shows_completion(summary_)) return Verdict::inconclusive;
        if (summary_.figures.retransmissions + summary_.figures.sequence_naks > 0 ||
            std::ranges::any_of(*summary_.paths, &PathEvidence::is_icmp_about_this_qp))
            return Verdict::recovered;
        return is_congested(summary_) ? Verdict::congested : Verdict::healthy;
    }

private:
    /// The verdicts that come with an error.
    std::optional<Verdict> find_failure() {
        const std::optional<CmProgress>& cm = summary_.cm;
        if (cm && cm->rejection != 0) return Verdict::rejected;
        if (any_end([](const auto&, const auto& responder) { return responder.naks.fatal > 0; })) {
            take_failed(&RequesterTracker::refused);
            return Verdict::refused;
        }
        if (any_end([&](const auto&, const auto&) { return take_failed(&RequesterTracker::unanswered); }) ||
            any_overdue(Overdue::Kind::answered_in_vain) || any_overdue(Overdue::Kind::given_up) ||
            (cm && cm->unanswered != 0) || summary_.unanswered_mad != 0)
            return Verdict::unanswered;
        if (summary_.violation && !summary_.violation->is_damage()) return Verdict::faulty;
        if (any_overdue(Overdue::Kind::no_progress))
            return requester().retries.is_after_rnr_nak() ? Verdict::receiver_not_ready : Verdict::incomplete;
        if (std::ranges::any_of(*summary_.paths, &PathEvidence::is_blocked_by_icmp)) return Verdict::incomplete;
        if (summary_.protocol && summary_.protocol->has_failed()) return Verdict::application_error;
        return std::nullopt;
    }

    bool is_incomplete() {
        const std::optional<CmProgress>& cm = summary_.cm;
        const bool is_setting_up = cm && cm->resends.count > 0 && !cm->established && cm->closed == 0;
        const bool is_damage_unrepaired = summary_.violation && summary_.figures.retransmissions == 0;
        return any_overdue(Overdue::Kind::peer_silent) ||
               any_end([](const auto& end, const auto&) { return end.loss_remains; }) || is_setting_up ||
               is_damage_unrepaired || (summary_.protocol && summary_.protocol->is_waiting());
    }

    /// The requester becomes the first end for which this holds, or else the end that has lost more time.
    template <typename Test>
    bool any_end(Test applies) {
        for (summary_.requester = 0; summary_.requester < 2; ++summary_.requester) {
            if (applies(requester(), summary_.ends.at(1 - summary_.requester))) return true;
        }
        const auto& [first, second] = summary_.ends;
        summary_.requester = second.costs.time_lost() > first.costs.time_lost() || first.costs.empty() ? 1 : 0;
        return false;
    }

    bool any_overdue(Overdue::Kind kind) {
        if (!any_end([&](const auto& end, const auto&) { return end.is_overdue(kind); })) return false;
        summary_.failed = requester().overdue.value().failed;
        return true;
    }

    bool take_failed(std::optional<FailedRequest> (RequesterTracker::*kind)() const) {
        const Flow* flow = connection_.flows.at(summary_.requester);
        summary_.failed = flow != nullptr ? (flow->requester.*kind)() : std::nullopt;
        return summary_.failed.has_value();
    }

    const ConnectionEnd& requester() const { return summary_.ends.at(summary_.requester); }

    ConnectionSummary& summary_;
    const Connection& connection_;
};

}  // namespace

Verdict judge(ConnectionSummary& summary, const Connection& connection) {
    return Judge{summary, connection}.verdict();
}

}  // namespace rdmascope
