#include "engine/analysis/root_cause/ranking.hpp"

#include <utility>

#include "engine/analysis/events/limits.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t listed_frames = 8;

/// A failure that is proven comes before one that is only possible. Among lesser harms, the time lost decides.
auto rank_of(const RootCause& cause) {
    const Certainty certainty = cause.harm < Harm::slowed ? cause.certainty : Certainty::proven;
    return std::tuple{cause.harm, certainty, -cause.time_lost, ~connection_count_of(cause)};
}

bool ranks_higher(const RootCause& one, const RootCause& other) {
    return rank_of(one) < rank_of(other);
}

template <typename Value>
void sort_and_drop_repeats(std::vector<Value>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

bool is_explained_by(const RootCause& effect, const RootCause& cause) {
    if (std::ranges::count(cause.kind->effects, effect.kind) > 0) return true;
    return effect.period && cause.period && effect.period->overlaps(*cause.period) &&
           2 * effect.connections.size() <= cause.connections.size();
}

/// A cause takes over the connections of its effects, and their harm.
void absorb_effects(std::vector<RootCause>& causes) {
    std::map<std::pair<const RootCauseKind*, ConnectionId>, RootCause*> explained_by;
    for (RootCause& cause : causes) {
        for (const auto effects : {cause.kind->effects, cause.kind->effects_meanwhile}) {
            for (const RootCauseKind* effect : effects) {
                for (const ConnectionId id : cause.connections) explained_by.try_emplace({effect, id}, &cause);
            }
        }
    }
    for (RootCause& effect : causes) {
        const auto is_explained = [&](ConnectionId id) {
            const auto found = explained_by.find({effect.kind, id});
            if (found == explained_by.end() || !is_explained_by(effect, *found->second)) return false;
            found->second->harm = std::min(found->second->harm, effect.harm);
            found->second->time_lost = std::max(found->second->time_lost, effect.time_lost);
            return true;
        };
        if (std::erase_if(effect.connections, is_explained) > 0 && effect.connections.empty()) effect.kind = nullptr;
    }
    std::erase_if(causes, [](const RootCause& cause) { return cause.kind == nullptr; });
}

}  // namespace

void Ranking::add(RootCause cause) {
    std::erase(cause.frames, 0);
    const auto [at, is_new] = index_.try_emplace({cause.kind->id, cause.culprit}, entries_.size());
    Entry& entry = is_new ? entries_.emplace_back() : entries_[at->second];
    RootCause& kept = entry.cause;
    entry.total_time_lost += cause.time_lost;
    if (is_new) {
        kept = std::move(cause);
        return;
    }
    std::vector<ConnectionId> connections = std::exchange(kept.connections, {});
    connections.insert(connections.end(), cause.connections.begin(), cause.connections.end());
    cause.connections.clear();
    const std::uint64_t unlisted =
        std::exchange(kept.unlisted_connections, 0) + std::exchange(cause.unlisted_connections, 0);
    if (ranks_higher(cause, kept)) std::swap(kept, cause);
    kept.connections = std::move(connections);
    kept.unlisted_connections = unlisted;
    if (kept.frames.size() < listed_frames && !cause.frames.empty()) kept.frames.push_back(cause.frames.front());
}

void Ranking::shorten() {
    for (Entry& entry : entries_) shorten_list(entry.cause, limits::listed_connections.max);
    if (entries_.size() <= limits::released_conclusions.max) return;
    std::ranges::stable_sort(entries_, ranks_higher, &Entry::cause);
    entries_.resize(limits::released_conclusions.max);
    index_.clear();
    for (const Entry& entry : entries_) index_.try_emplace({entry.cause.kind->id, entry.cause.culprit}, index_.size());
}

std::vector<RootCause> Ranking::most_damaging_first(const HostNames& names) && {
    std::vector<RootCause> causes;
    for (Entry& entry : entries_) {
        RootCause& cause = causes.emplace_back(std::move(entry.cause));
        cause.time_lost = entry.total_time_lost;
        if (const auto* host = cause.culprit ? std::get_if<Address>(&*cause.culprit) : nullptr)
            cause.culprit_name = names.name_of(*host);
        sort_and_drop_repeats(cause.connections);
        sort_and_drop_repeats(cause.frames);
    }
    absorb_effects(causes);
    std::ranges::stable_sort(causes, ranks_higher);
    return causes;
}

}  // namespace rdmascope
