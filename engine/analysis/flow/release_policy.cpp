#include "engine/analysis/flow/release_policy.hpp"

#include "engine/analysis/flow/flow_ending.hpp"

namespace rdmascope {
namespace {

/// The other connections of a storage session close within this time, and may explain how this one ended.
constexpr Duration session_closing_time = std::chrono::seconds{10};

constexpr unsigned idle_mark_bits = 19;

enum class Activity : std::uint8_t {
    open,   ///< more packets may change its verdict
    idle,   ///< it waits for nothing, or has long given up, but may well go on
    ended,  ///< it is closed or replaced, or CM has given up
};

struct Releasable {
    Connection* connection = nullptr;
    Time last{};
    ConnectionId id{};
    std::uint8_t load = 0;
    Activity activity{};
};

Time latest_packet_of(const Flow& flow) {
    return std::max(flow.traffic.last, flow.traffic.congestion->cnps.last);
}

template <typename Test>
bool any_flow(const Connection& connection, Test test) {
    return std::ranges::any_of(connection.flows, [&](const Flow* flow) { return flow != nullptr && test(*flow); });
}

/// Whether a response, a retry or a reply of the protocol on top may be on its way.
bool may_await_packets(const Flow& flow) {
    if (is_management(flow.key.dest_qp) || flow.watch == PayloadWatch::everything) return true;
    const Scoreboard& board = flow.board();
    if (!std::ranges::all_of(board.rd_atomics().kept(), &RdAtomic::is_complete)) return true;
    return !board.in_flight().empty() || board.holds_early_responses() || flow.recovery().has_unrepaired_loss() ||
           flow.messages.is_within_message() || flow.responses->messages.is_within_message() ||
           !flow.unmatched->empty() || flow.checkpoint;
}

/// CM has closed or rejected it, and nothing waits that was sent after that.
bool is_closed(const Connection& connection, Duration silence) {
    const CmProgress* cm = connection.cm.get();
    if (cm == nullptr || (cm->rejection == 0 && !cm->has_drep)) return false;
    return !any_flow(connection, [&](const Flow& flow) {
        return (flow.traffic.last > cm->last && may_await_packets(flow)) ||
               (flow.watch == PayloadWatch::everything && silence < session_closing_time);
    });
}

Activity activity_of(const Connection& connection, Duration silence, ConnectionTable& table) {
    if (silence < shortest_release_silence) return Activity::open;
    if (is_closed(connection, silence)) return Activity::ended;

    const CmProgress* cm = connection.cm.get();
    const bool is_cm_pending = cm != nullptr && (!cm->established || cm->closed != 0);
    if (is_cm_pending || any_flow(connection, may_await_packets)) {
        const auto may_retry = [&](const Flow& flow) { return silence / 2 < patience_of(flow, {}); };
        if (silence < final_silence || any_flow(connection, may_retry)) return Activity::open;
    }
    const auto gets_packets = [&](const Flow& flow) {
        return !flow.is_retired && (flow.is_first_tenant || table.find(flow.key, flow.tenant.segment()) == &flow);
    };
    if (is_cm_pending || !any_flow(connection, gets_packets)) return Activity::ended;
    // CM would show the end of a connection that it has set up. Without CM, silence is the only sign.
    return cm != nullptr && silence < final_silence ? Activity::open : Activity::idle;
}

Releasable examine_activity(Connection& connection, Time now, ConnectionTable& table) {
    Releasable it{.connection = &connection, .id = connection.id};
    if (connection.cm) {
        it.last = connection.cm->last;
        it.load = ReleasePolicy::load_of_an_attempt;
    }
    for (const Flow* flow : connection.flows) {
        if (flow == nullptr) continue;
        it.last = std::max(it.last, latest_packet_of(*flow));
        ++it.load;
    }
    it.activity = activity_of(connection, now - it.last, table);
    return it;
}

/// Its place among the marks, and its value, which is never 0. A UD QP numbers its datagrams to all receivers together,
/// so the next PSN of its flow is not known.
std::pair<std::size_t, std::uint32_t> idle_mark_of(const Flow& flow, Psn next) {
    if (flow.service == Service::ud) next = {};
    const std::uint64_t mixed = (std::uint64_t{flow.key.hash()} << 24 | next.value()) * 0x9E3779B97F4A7C15;
    return {mixed >> (64 - idle_mark_bits), static_cast<std::uint32_t>(mixed >> 12) | 1};
}

}  // namespace

ReleasePolicy::ReleasePolicy(ConnectionTable& table, const KeptConnections& kept)
    : table_{table}, kept_{kept}, due_at_{due_after(0, 2 * kept.ended + step())} {}

std::vector<Flow*> ReleasePolicy::unpaired_for_good(Time now) const {
    const bool is_full = table_.held_flows().size() > full_load();
    std::vector<Flow*> flows;
    for (Flow* flow : table_.held_flows()) {
        if (flow->connection || flow->key.is_cnps) continue;
        // UC has no responses to wait for.
        const Duration enough = is_full && flow->service == Service::uc ? shortest_release_silence : final_silence;
        if (now - latest_packet_of(*flow) >= enough) flows.push_back(flow);
    }
    return flows;
}

Ended ReleasePolicy::choose(Time now, std::size_t load) {
    const std::size_t wanted_load = load > full_load() ? full_load() - step() : load;
    std::vector<Releasable> ended;
    std::vector<Releasable> idle;
    for (Connection* connection : table_.held_connections()) {
        const Releasable it = examine_activity(*connection, now, table_);
        if (it.activity == Activity::ended) ended.push_back(it);
        if (it.activity == Activity::idle && load > wanted_load) idle.push_back(it);
    }

    // Those that have been silent for longest go first. The newest still get late packets, and are evidence for others.
    std::vector<Connection*> chosen;
    const auto take = [&](const Releasable& it) {
        chosen.push_back(it.connection);
        load -= std::min<std::size_t>(load, it.load);
    };
    std::ranges::stable_sort(ended, {}, &Releasable::last);
    for (const Releasable& it : ended) {
        if (load <= wanted_load && ended.size() - chosen.size() <= kept_.ended) break;
        take(it);
    }
    std::ranges::sort(idle, {}, [](const Releasable& it) { return std::pair{it.last, it.id}; });
    for (const Releasable& it : idle) {
        if (load <= wanted_load) break;
        take(it);
        remember_idle(*it.connection);
    }

    Ended all{table_, std::move(chosen)};
    for (Flow* flow : table_.has_cnp_flows() ? table_.held_flows() : std::span<Flow* const>{}) {
        if (flow->key.is_cnps && now - latest_packet_of(*flow) >= final_silence) all.add(*flow);
    }
    return all;
}

/// After a search that was in vain, the next waits until there are many more connections.
void ReleasePolicy::plan_next(std::size_t load_before, std::size_t load) {
    const bool was_in_vain = load + step() / 2 >= load_before;
    due_at_ = due_after(load, std::max(step(), was_in_vain && load <= full_load() ? load : load / 4));
}

/// The load at which the next search is due: after this growth, or sooner if the memory fills up before that.
std::size_t ReleasePolicy::due_after(std::size_t load, std::size_t growth) const {
    const bool fills_up = load <= full_load() && load + growth > full_load();
    return 1 + (fills_up ? std::max(full_load(), load + step() / 8) : load + growth);
}

void ReleasePolicy::remember_idle(const Connection& connection) {
    idle_marks_.resize(std::size_t{1} << idle_mark_bits);
    for (const Flow* flow : connection.flows) {
        if (flow == nullptr || (flow->service != Service::ud && !flow->board().psns().is_started())) continue;
        const PsnSequence& psns = flow->board().psns();
        const auto [place, mark] = idle_mark_of(*flow, psns.is_started() ? psns.on_the_wire(psns.end()) : Psn{});
        idle_marks_[place] = mark;
    }
}

bool ReleasePolicy::resumes(const Flow& flow, Psn psn) {
    if (idle_marks_.empty()) return false;
    const auto [place, mark] = idle_mark_of(flow, psn);
    if (idle_marks_[place] != mark) return false;
    idle_marks_[place] = 0;
    // Another connection may have continued unnoticed, because a newer mark has replaced its own.
    kept_.all += 2;
    return true;
}

}  // namespace rdmascope
