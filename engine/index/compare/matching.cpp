#include "engine/index/compare/matching.hpp"

#include <utility>

#include "engine/index/compare/clock_fit.hpp"

namespace rdmascope {
namespace {

/// Among packets that are alike, one is compared with this many before and after its expected time.
constexpr std::size_t reach = 16;

/// A sighting, and its partner once it has one.
struct Entry {
    const PacketDigest* digest = nullptr;
    std::uint32_t route = 0;  ///< the same in both captures
    std::uint8_t capture = 0;
    bool is_copy = false;
    bool is_guess = false;
    const PacketDigest* partner = nullptr;

    auto identity() const { return std::tuple{digest->dest_qp, digest->psn.value(), digest->opcode, route}; }
};

using Entries = std::span<Entry>;

void join(Entry& one, Entry& other) {
    one.partner = other.digest;
    other.partner = one.digest;
}

bool has_same_content(const PacketDigest& one, const PacketDigest& other) {
    return one.headers == other.headers && one.length == other.length &&
           (one.is_cut || other.is_cut || one.payload == other.payload);
}

/// From the strictest test to the loosest. A packet that was changed on its way still has its IPv4 identification.
enum class Likeness : std::uint8_t { exact, same_identification, same_content, any };

bool are_alike(const PacketDigest& one, const PacketDigest& other, Likeness likeness) {
    const bool same_identification = one.ip_identification == other.ip_identification;
    switch (likeness) {
        case Likeness::exact: return same_identification && has_same_content(one, other);
        case Likeness::same_identification: return same_identification;
        case Likeness::same_content: return has_same_content(one, other);
        case Likeness::any: break;
    }
    return true;
}

class Matcher {
public:
    Matcher(const ComparedCapture& first, const ComparedCapture& second) {
        std::map<HostRoute, std::uint32_t> routes;
        std::uint8_t capture = 0;
        for (const ComparedCapture* digests : {&first, &second}) {
            for (const PacketDigest& digest : digests->all()) {
                const auto route =
                    routes.try_emplace(digests->route_of(digest), static_cast<std::uint32_t>(routes.size()));
                entries_.push_back({&digest, route.first->second, capture, digest.is_copy()});
            }
            ++capture;
        }
        samples_.resize(routes.size());
        fallback_lag_ = second.start - first.start;
    }

    std::vector<Match> match() {
        sort();
        restore_real_copies();
        for_each_group([&](Entries firsts, Entries seconds) { sample(firsts, seconds); });
        for (auto& samples : samples_) std::ranges::sort(samples, {}, &ClockSample::time);
        std::ranges::sort(all_samples_, {}, &ClockSample::time);

        // Where identifications are rewritten, or there are none, the content and the time must decide.
        const bool identifications_hold = kept_identifications_ >= changed_identifications_;
        for (const bool with_copies : {false, true}) {
            for_each_group([&](Entries firsts, Entries seconds) {
                pair_up(firsts, seconds, Likeness::exact, with_copies);
                pair_up(firsts, seconds, identifications_hold ? Likeness::same_identification : Likeness::same_content,
                        with_copies);
                if (!identifications_hold) pair_up(firsts, seconds, Likeness::any, with_copies);
            });
        }
        std::vector<Match> matches = take_matches();
        match_readdressed(matches);
        return matches;
    }

private:
    void sort() {
        std::ranges::stable_sort(
            entries_, {}, [](const Entry& it) { return std::tuple{it.identity(), it.capture, it.digest->time}; });
    }

    template <typename Visit>
    void for_each_group(Visit visit) {
        for (auto first = entries_.begin(); first != entries_.end();) {
            const auto last = std::find_if(first, entries_.end(),
                                           [&](const Entry& it) { return it.identity() != first->identity(); });
            const auto middle = std::find_if(first, last, [](const Entry& it) { return it.capture == 1; });
            visit(Entries{first, middle}, Entries{middle, last});
            first = last;
        }
    }

    /// Without IPv4 identifications, a prompt resend looks like a mirror's copy. It is none if both captures hold it,
    /// or most others like it.
    void restore_real_copies() {
        const auto is_doubtful = [](const Entry& it) { return it.is_copy && it.digest->ip_identification == 0; };
        std::array<std::int64_t, 2> shared{};
        std::array<std::int64_t, 2> mirrored{};  // positive if nearly every packet has a copy
        for_each_group([&](Entries firsts, Entries seconds) {
            for (const auto& [ours, theirs] : {std::pair{firsts, seconds}, std::pair{seconds, firsts}}) {
                if (ours.empty()) continue;
                const auto copies = std::ranges::count_if(ours, is_doubtful);
                mirrored.at(ours[0].capture) += copies > 0 ? 1 : -9;
                shared.at(ours[0].capture) += theirs.size() > 1 ? copies : -copies;
            }
        });
        for (Entry& entry : entries_) {
            if (is_doubtful(entry) && shared.at(entry.capture) >= 0 && mirrored.at(entry.capture) < 0)
                entry.is_copy = false;
        }
    }

    /// Packets that each capture holds equally often relate their clocks.
    void sample(Entries firsts, Entries seconds) {
        const auto is_original = [](const Entry& it) { return !it.is_copy; };
        const bool takes_all = firsts.size() == seconds.size();
        if (!takes_all &&
            (std::ranges::count_if(firsts, is_original) != 1 || std::ranges::count_if(seconds, is_original) != 1))
            return;
        for (std::size_t i = 0; i < (takes_all ? firsts.size() : 1); ++i) {
            const PacketDigest& one = *firsts[i].digest;
            const PacketDigest& other = *seconds[i].digest;
            if (!has_same_content(one, other)) continue;
            ++(one.ip_identification == other.ip_identification ? kept_identifications_ : changed_identifications_);
            samples_[firsts[i].route].push_back(
                all_samples_.emplace_back(ClockSample{one.time, other.time - one.time}));
        }
    }

    Time expected_time(const Entry& first) const {
        const auto& samples = samples_[first.route].empty() ? all_samples_ : samples_[first.route];
        return first.digest->time + (samples.empty() ? fallback_lag_ : lag_near(samples, first.digest->time));
    }

    /// The pairs whose times agree best go first.
    void pair_up(Entries firsts, Entries seconds, Likeness likeness, bool with_copies) {
        const auto is_free = [&](const Entry& it) { return it.partner == nullptr && (with_copies || !it.is_copy); };
        const auto go_together = [&](const Entry& one, const Entry& other) {
            return is_free(one) && is_free(other) && are_alike(*one.digest, *other.digest, likeness);
        };
        // With none missing, their order says more than their times do.
        if (std::ranges::equal(firsts, seconds, go_together)) {
            for (std::size_t i = 0; i < firsts.size(); ++i) join(firsts[i], seconds[i]);
            return;
        }
        candidates_.clear();
        for (Entry& first : firsts) {
            if (!is_free(first) || seconds.empty()) continue;
            const Time expected = expected_time(first);
            const auto at = static_cast<std::size_t>(
                std::ranges::lower_bound(seconds, expected, {}, [](const Entry& it) { return it.digest->time; }) -
                seconds.begin());
            for (std::size_t i = at - std::min(at, reach); i < std::min(seconds.size(), at + reach); ++i) {
                Entry& second = seconds[i];
                const bool are_both_copies = first.is_copy && second.is_copy;
                if (is_free(second) && !are_both_copies && are_alike(*first.digest, *second.digest, likeness))
                    candidates_.push_back({std::chrono::abs(second.digest->time - expected), &first, &second});
            }
        }
        std::ranges::stable_sort(candidates_, {}, &Candidate::error);
        for (const Candidate& candidate : candidates_) {
            if (candidate.first->partner != nullptr || candidate.second->partner != nullptr) continue;
            join(*candidate.first, *candidate.second);
            candidate.first->is_guess = candidate.first->digest->ip_identification == 0;
        }
    }

    std::vector<Match> take_matches() {
        std::vector<Match> matches;
        const auto take = [&](Entries entries) {
            std::map<std::uint32_t, int> originals;  // by flow
            for (const Entry& entry : entries.size() > 1 ? entries : Entries{})
                originals[entry.digest->record->flow] += entry.is_copy ? 0 : 1;
            for (const Entry& entry : entries) {
                if (entry.partner != nullptr ? entry.capture == 1 : entry.is_copy) continue;
                Match& match = matches.emplace_back(
                    Match{.has_siblings = entries.size() > 1 && originals[entry.digest->record->flow] > 1,
                          .is_guess = entry.is_guess});
                match.in.at(entry.capture) = entry.digest;
                match.in.at(1U - entry.capture) = entry.partner;
            }
        };
        for_each_group([&](Entries firsts, Entries seconds) {
            take(firsts);
            take(seconds);
        });
        return matches;
    }

    /// Address translation leaves the rest of a packet as it was. Only routes without any other match are tried, since
    /// QPs of different hosts can send the very same bytes.
    static void match_readdressed(std::vector<Match>& matches) {
        std::array<std::vector<bool>, 2> is_matched;
        for (const Match& match : matches) {
            for (std::size_t capture = 0; capture < 2; ++capture) {
                const PacketDigest* digest = match.in.at(capture);
                if (digest == nullptr) continue;
                std::vector<bool>& routes = is_matched.at(capture);
                routes.resize(std::max<std::size_t>(routes.size(), digest->route + 1));
                if (match.is_whole()) routes[digest->route] = true;
            }
        }
        const auto key_of = [](const PacketDigest& it) {
            return std::tuple{it.dest_qp, it.psn.value(), it.opcode, it.headers, it.length, it.ip_identification};
        };
        std::multimap<decltype(key_of(PacketDigest{})), Match*> waiting;
        for (Match& match : matches) {
            if (match.in[1] == nullptr && !is_matched[0][match.in[0]->route])
                waiting.emplace(key_of(*match.in[0]), &match);
        }
        for (Match& match : matches) {
            if (match.in[0] != nullptr || is_matched[1][match.in[1]->route]) continue;
            const auto found = waiting.lower_bound(key_of(*match.in[1]));
            if (found == waiting.end() || found->first != key_of(*match.in[1]) ||
                !has_same_content(*found->second->in[0], *match.in[1]))
                continue;
            found->second->in[1] = std::exchange(match.in[1], nullptr);
            waiting.erase(found);
        }
        std::erase_if(matches, [](const Match& match) { return match.in[0] == nullptr && match.in[1] == nullptr; });
    }

    struct Candidate {
        Duration error{};
        Entry* first = nullptr;
        Entry* second = nullptr;
    };

    std::vector<Entry> entries_;
    std::vector<std::vector<ClockSample>> samples_;  ///< by route
    std::vector<ClockSample> all_samples_;
    std::vector<Candidate> candidates_;
    Duration fallback_lag_{};
    std::uint64_t kept_identifications_ = 0;
    std::uint64_t changed_identifications_ = 0;
};

}  // namespace

std::vector<Match> match_packets(const ComparedCapture& first, const ComparedCapture& second) {
    return Matcher{first, second}.match();
}

}  // namespace rdmascope
