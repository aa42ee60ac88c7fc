#include "engine/index/compare/comparison.hpp"

#include <set>
#include <utility>

#include "engine/index/compare/clock_fit.hpp"
#include "engine/index/compare/matching.hpp"

namespace rdmascope {
namespace {

/// A packet is named as delayed if it took this much longer than the fastest.
constexpr Duration min_notable_delay = std::chrono::microseconds{100};

/// The packets of one direction, before it is known which capture is upstream.
struct Route {
    std::vector<Match> both;
    std::array<std::vector<Match>, 2> only;
    std::vector<ClockSample> samples;
    std::optional<Floor> floor;
    std::int64_t hops = 0;  ///< positive if hop limits fall from the first capture to the second
    int sign = 1;           ///< -1 if the second capture is upstream
    double slope = 0;       ///< of the least delayed packets' lags

    Duration span() const { return samples.empty() ? Duration{} : samples.back().time - samples.front().time; }
};

void fit_clock(Route& route) {
    const bool has_only_guesses = std::ranges::all_of(route.both, &Match::is_guess);
    for (const Match& match : route.both) {
        const auto& [first, second] = match.in;
        if (!match.is_guess || has_only_guesses) route.samples.push_back({first->time, second->time - first->time});
        route.hops += first->hop_limit - second->hop_limit;
    }
    std::ranges::sort(route.samples, {}, &ClockSample::time);
}

/// Delays only add, so for packets that reach the second capture first, the floor is that of the negated lags.
std::vector<ClockSample> delays_of(const Route& route) {
    std::vector<ClockSample> samples = route.samples;
    for (ClockSample& sample : samples) sample.lag *= route.sign;
    return samples;
}

/// Of the second capture's clock. Drift tilts both directions' lags alike, while a queue that grows pulls them apart.
/// So the drift lies between their slopes, and the least that does is taken.
double drift_of(const Route& route, const Route* opposite) {
    if (opposite == nullptr || opposite->span() < route.span() / 2) return route.slope;
    if (route.span() < opposite->span() / 2) return opposite->slope;
    return std::clamp(0.0, std::min(route.slope, opposite->slope), std::max(route.slope, opposite->slope));
}

/// The least delays of both directions, added up. A wrong drift tilts one floor away from its packets and so gives too
/// little, for example where a direction ends in one delayed packet. So the slope of each direction is tried as well.
Duration round_trip_of(const Route& route, const Route& opposite) {
    const Time middle = route.samples[route.samples.size() / 2].time;
    Duration round_trip{};
    for (const double drift : {drift_of(route, &opposite), route.slope, opposite.slope}) {
        round_trip = std::max(round_trip, Floor{delays_of(route), drift * route.sign}.at(middle) +
                                              Floor{delays_of(opposite), drift * opposite.sign}.at(middle));
    }
    return round_trip;
}

/// By how much a route's lags exceed the opposite one's: the round trip, if the first capture is upstream. Only packets
/// that are close in time are compared, so that the clocks' drift does not count.
Duration lead_over(const Route& route, const Route& opposite) {
    std::vector<std::pair<Duration, Duration>> leads;
    leads.reserve(route.samples.size());
    for (const ClockSample& sample : route.samples) {
        const auto after = std::ranges::lower_bound(opposite.samples, sample.time, {}, &ClockSample::time);
        const ClockSample& near = after != opposite.samples.end() ? *after : opposite.samples.back();
        leads.emplace_back(std::chrono::abs(near.time - sample.time), sample.lag - near.lag);
    }
    std::ranges::sort(leads);
    leads.resize((leads.size() + 1) / 2);
    std::ranges::sort(leads, {}, &std::pair<Duration, Duration>::second);
    return leads[leads.size() / 2].second;
}

/// Hop limits fall on the way. Failing that, the two directions' lags differ by the round trip, whatever the clocks
/// say. Failing that, packets get lost more often than they appear.
std::size_t find_upstream(const Route& route, const Route* opposite, bool& is_assumed) {
    if (route.hops != 0) return route.hops > 0 ? 0 : 1;
    if (opposite != nullptr && opposite->hops != 0) return opposite->hops > 0 ? 1 : 0;
    if (opposite != nullptr && !route.samples.empty() && !opposite->samples.empty()) {
        const Duration lead = lead_over(route, *opposite) - lead_over(*opposite, route);
        // Less than this is the rounding of timestamps.
        if (std::chrono::abs(lead) > std::chrono::nanoseconds{100}) return lead > Duration{} ? 0 : 1;
    }
    is_assumed = true;
    return route.only[1].size() > route.only[0].size() ? 1 : 0;
}

Time by_other_clock(Time time, std::size_t capture, std::span<const ClockSample> samples) {
    return capture == 0 ? time + lag_near(samples, time) : time - lag_near(samples, time - samples.front().lag);
}

std::optional<Change> change_between(const PacketDigest& before, const PacketDigest& after, bool is_readdressed) {
    if (is_readdressed) return Change::addresses;
    if (before.source_port != after.source_port) return Change::source_port;
    if (before.length != after.length) return Change::length;
    if (after.record->is_damaged && !before.record->is_damaged && !before.is_cut) return Change::damaged;
    if (before.headers != after.headers) return Change::headers;
    if (!before.is_cut && !after.is_cut && before.payload != after.payload) return Change::payload;
    if (dscp_of(before.traffic_class) != dscp_of(after.traffic_class)) return Change::dscp;
    if (before.traffic_class != after.traffic_class && !after.record->has_congestion_mark) return Change::ecn;
    if (before.priority && after.priority && before.priority != after.priority) return Change::priority;
    return std::nullopt;
}

/// Whether the packets were retried and none was answered.
bool are_tried_in_vain(std::span<const Match> matches, std::size_t capture) {
    const auto any = [&](auto test) {
        return std::ranges::any_of(matches, [&](const Match& it) { return test(*it.in.at(capture)->record); });
    };
    return any([](const PacketRecord& it) { return bool{it.is_retransmission}; }) && !any([](const PacketRecord& it) {
               return it.answered_in != 0 || it.answers != 0 || it.opcode().is_response();
           });
}

class Comparer {
public:
    Comparer(const ComparedCapture& first, const ComparedCapture& second) : captures_{&first, &second} {
        for (const Match& match : match_packets(first, second)) {
            const std::size_t holder = match.in[0] != nullptr ? 0 : 1;
            const HostRoute& hosts = captures_.at(holder)->route_of(*match.in.at(holder));
            if (match.is_whole()) translated_[second.route_of(*match.in[1])] = hosts;
            (match.is_whole() ? routes_[hosts].both : routes_[hosts].only.at(holder)).push_back(match);
        }
        for (const auto& [after, before] : translated_) {
            const auto found = after != before ? routes_.find(after) : routes_.end();
            if (found == routes_.end() || !found->second.both.empty()) continue;
            std::ranges::move(std::exchange(found->second.only[1], {}), std::back_inserter(routes_[before].only[1]));
        }
        for (auto& [hosts, route] : routes_) {
            fit_clock(route);
            if (!route.both.empty()) reached_.insert(hosts.second);
            if (route.samples.size() > all_samples_.size()) all_samples_ = route.samples;
        }
    }

    Comparison compare() {
        Comparison comparison;
        for (auto& [hosts, route] : routes_) {
            const Route* opposite = opposite_of(hosts);
            if (route.both.empty() && (opposite == nullptr || opposite->both.empty())) {
                add_unshared(comparison, hosts, route);
                continue;
            }
            Direction& direction = comparison.directions.emplace_back(Direction{hosts});
            direction.upstream = find_upstream(route, opposite, direction.is_upstream_assumed);
            route.sign = direction.upstream == 0 ? 1 : -1;
            if (!route.samples.empty()) route.slope = least_lags_slope(delays_of(route)) * route.sign;
        }
        for (Direction& direction : comparison.directions) {
            Route& route = routes_.at(direction.hosts);
            const Route* opposite = opposite_of(direction.hosts);
            if (!route.samples.empty()) route.floor.emplace(delays_of(route), drift_of(route, opposite) * route.sign);
            follow_matches(direction, route);
            const Route* timed = route.samples.empty() ? opposite : &route;
            follow_rest(direction, route, timed != nullptr && !timed->samples.empty() ? timed->samples : all_samples_);
        }
        relate_clocks(comparison);
        std::ranges::stable_sort(comparison.directions, std::greater{}, [](const Direction& it) {
            return std::tuple{it.lost.size(), it.changed.size(), it.marked.size(), it.delayed.size(), it.matched};
        });
        return comparison;
    }

private:
    const Route* opposite_of(const HostRoute& hosts) const {
        const auto found = routes_.find({hosts.second, hosts.first});
        return found != routes_.end() && hosts.first != hosts.second ? &found->second : nullptr;
    }

    /// Hosts that only one capture holds may take another path. But if nothing answers their retries, and the other
    /// capture lies on the way to that destination, the packets did not get that far.
    void add_unshared(Comparison& comparison, const HostRoute& hosts, const Route& route) const {
        for (std::size_t capture = 0; capture < 2; ++capture) {
            const std::vector<Match>& packets = route.only.at(capture);
            if (packets.empty()) continue;
            const bool is_unanswered = are_tried_in_vain(packets, capture);
            if (is_unanswered && reached_.contains(hosts.second) && route.only.at(1 - capture).empty()) {
                comparison.directions.push_back({.hosts = hosts, .upstream = capture, .is_upstream_assumed = true});
            } else {
                comparison.unshared.push_back({hosts, capture, packets.size(), is_unanswered});
            }
        }
    }

    void follow_matches(Direction& direction, Route& route) const {
        const std::size_t upstream = direction.upstream;
        std::ranges::sort(route.both, {}, [&](const Match& match) { return match.in.at(upstream)->frame; });
        for (const Match& match : route.both) {
            const PacketDigest& before = *match.in.at(upstream);
            const PacketDigest& after = *match.in.at(1 - upstream);
            const bool is_readdressed = captures_[0]->route_of(*match.in[0]) != captures_[1]->route_of(*match.in[1]);
            if (const auto change = change_between(before, after, is_readdressed))
                direction.changed.push_back({&before, &after, *change});
            if (after.record->has_congestion_mark && !before.record->has_congestion_mark)
                direction.marked.push_back(&before);
            const Duration delay = after.time - before.time - route.floor->at(match.in[0]->time);
            direction.delay.add(delay);
            if (delay >= min_notable_delay) direction.delayed.push_back({&before, delay});
        }
        direction.matched = route.both.size();
    }

    /// A capture may have run for a while before its first frame and after its last. So a packet from then still counts
    /// if it was retransmitted, unless one that has arrived shows that the capture was not running.
    static std::pair<Time, Time> running_time(const ComparedCapture& other, std::span<const Match> missing,
                                              std::size_t holder, std::span<const ClockSample> samples) {
        std::pair running{Time::min(), Time::max()};
        for (const Match& match : missing) {
            if (!has_arrived(match.in.at(holder)->record->history())) continue;
            const Time there = by_other_clock(match.in.at(holder)->time, holder, samples);
            if (there < other.start) running.first = other.start;
            if (there > other.end) running.second = other.end;
        }
        return running;
    }

    void follow_rest(Direction& direction, const Route& route, std::span<const ClockSample> samples) const {
        for (std::size_t holder = 0; holder < 2; ++holder) {
            const ComparedCapture& other = *captures_.at(1 - holder);
            const bool is_upstream = holder == direction.upstream;
            const auto [may_run_from, may_run_until] = running_time(other, route.only.at(holder), holder, samples);
            for (const Match& match : route.only.at(holder)) {
                const PacketDigest& digest = *match.in.at(holder);
                const PacketHistory history = digest.record->history();
                const Time there = by_other_clock(digest.time, holder, samples);
                const bool was_needed_again = is_upstream && history.was_sent_twice() && !history.is_answered;
                if (was_needed_again ? there < may_run_from || there > may_run_until
                                     : there < other.start || there > other.end) {
                    ++direction.out_of_reach;
                } else if (!is_upstream) {
                    direction.extra.push_back(&digest);
                } else if (was_lost_between_taps(history, captures_.at(holder)->is_paired(digest),
                                                 match.has_siblings)) {
                    direction.lost.push_back(&digest);
                } else {
                    direction.missed.push_back({&digest, has_arrived(history) && !match.has_siblings});
                }
            }
        }
        std::ranges::sort(direction.lost, {}, &PacketDigest::frame);
        std::ranges::sort(direction.extra, {}, &PacketDigest::frame);
        std::ranges::sort(direction.missed, {}, [](const MissedPacket& it) { return it.digest->frame; });
    }

    /// The busiest direction tells. With its opposite, the path's delay cancels out.
    void relate_clocks(Comparison& comparison) const {
        std::uint64_t max_matched = 0;
        for (Direction& direction : comparison.directions) {
            const Route& route = routes_.at(direction.hosts);
            const Route* opposite = opposite_of(direction.hosts);
            if (!route.floor) continue;
            if (opposite != nullptr && opposite->floor && !direction.is_upstream_assumed)
                direction.round_trip = round_trip_of(route, *opposite);
            if (direction.matched <= max_matched) continue;
            max_matched = direction.matched;
            comparison.clock_offset =
                (route.floor->at(captures_[0]->start) - direction.round_trip.value_or(Duration{}) / 2) * route.sign;
            const bool is_long = route.span() >= std::chrono::seconds{1};
            comparison.clock_drift = is_long ? std::optional{route.floor->drift() * route.sign} : std::nullopt;
        }
    }

    std::array<const ComparedCapture*, 2> captures_;
    std::set<Address> reached_;                 ///< the hosts whose incoming packets both captures see
    std::span<const ClockSample> all_samples_;  ///< of the route that has most
    std::map<HostRoute, Route> routes_;
    std::map<HostRoute, HostRoute> translated_;  ///< as the first capture has them, by what the second has
};

}  // namespace

Comparison compare(const ComparedCapture& first, const ComparedCapture& second) {
    return Comparer{first, second}.compare();
}

std::span<const Term> all_changes() {
    static constexpr auto changes = std::to_array<Term>({
        {"damaged", "The packet was damaged",
         "The ICRC is correct in the upstream capture and wrong in the downstream capture. Check the cables and optics "
         "between the two capture points."},
        {"headers", "The transport headers changed",
         "A field of the BTH or of an extension header differs between the two captures. A switch or router must not "
         "change these fields."},
        {"payload", "The payload changed", "The payload has the same length in both captures, but different bytes."},
        {"length", "The length changed",
         "The packet has a different length in the two captures. Truncation by a capture does not count."},
        {"addresses", "The addresses changed",
         "The source or destination address differs between the two captures, for example because of NAT. The ICRC "
         "covers the IP addresses, so a device that changes them must also correct the ICRC."},
        {"source-port", "The UDP source port changed",
         "A device between the capture points rewrote the UDP source port. The ICRC covers the port, so that device "
         "must also correct the ICRC."},
        {"dscp", "The DSCP changed",
         "A device between the capture points rewrote the DSCP. That may move the traffic to a priority without PFC."},
        {"ecn", "The ECN field changed, but not to a congestion mark",
         "A device between the capture points cleared or rewrote the ECN bits. Congestion control needs these bits."},
        {"priority", "The VLAN priority changed",
         "Both captures hold the packet with a VLAN tag, and the priorities (PCP) differ. That may move the traffic to "
         "a priority without PFC."},
    });
    static_assert(changes.size() == raw(Change::priority) + 1);
    return changes;
}

std::string_view to_string(Change change) {
    return all_changes()[raw(change)].id;
}

}  // namespace rdmascope
