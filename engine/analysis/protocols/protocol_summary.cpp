#include "engine/analysis/protocols/protocol_summary.hpp"

#include "engine/analysis/events/limits.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t kept_slow_operations = 5;
constexpr std::size_t kept_failure_examples = 4;

OperationFigures& figures_named(std::vector<OperationFigures>& all, std::optional<Protocol> protocol,
                                std::string_view name) {
    const auto found = std::ranges::find_if(
        all, [&](const OperationFigures& it) { return it.name == name && it.protocol == protocol; });
    return found != all.end() ? *found : all.emplace_back(OperationFigures{.protocol = protocol, .name = name});
}

template <typename Entry, typename Latency>
void keep_if_among_slowest(std::vector<Entry>& slowest, const Entry& entry, Latency latency_of) {
    const auto place = std::ranges::upper_bound(slowest, latency_of(entry), std::greater{}, latency_of);
    if (place == slowest.end() && slowest.size() == kept_slow_operations) return;
    slowest.insert(place, entry);
    if (slowest.size() > kept_slow_operations) slowest.pop_back();
}

void keep_if_new(std::vector<OperationFailure>& examples, const OperationFailure& failure) {
    const auto is_alike = [&](const OperationFailure& it) {
        return it.operation.name == failure.operation.name && it.operation.status == failure.operation.status &&
               it.may_yet_complete == failure.may_yet_complete && it.waited_for_network == failure.waited_for_network;
    };
    if (std::ranges::any_of(examples, is_alike)) return;
    // A certain failure goes before those that are not.
    const auto place =
        std::ranges::upper_bound(examples, failure.may_yet_complete, {}, &OperationFailure::may_yet_complete);
    examples.insert(place, failure);
    if (examples.size() > kept_failure_examples) examples.pop_back();
}

}  // namespace

void Negotiated::set(std::string_view id, std::string_view text, std::optional<std::uint64_t> value) {
    if (!value) return;
    const auto known = std::ranges::find(settings, id, &Setting::id);
    Setting& setting = known != settings.end() ? *known : settings.emplace_back();
    setting = Setting{id, text, *value};
}

void OperationFigures::add(const OperationRecord& operation) {
    const OperationOutcome outcome = operation.outcome;
    ++count;
    moves_data |= operation.extent.has_value();
    failed += outcome == OperationOutcome::failed || outcome == OperationOutcome::refused ? 1U : 0U;
    unanswered += outcome == OperationOutcome::unanswered ? 1U : 0U;
    unknown += outcome == OperationOutcome::unknown ? 1U : 0U;
    if (operation.status && outcome != OperationOutcome::succeeded)
        add(StatusCount{*operation.status, outcome == OperationOutcome::routine, 1});
    if (!operation.latency) return;
    latency.add(*operation.latency);
    total_seconds += seconds_in(*operation.latency);
    if (!operation.server_time) return;
    server_time.add(*operation.server_time);
    network_time.add(*operation.latency - *operation.server_time);
}

void OperationFigures::add(const OperationFigures& other) {
    moves_data |= other.moves_data;
    for (const auto member : {&OperationFigures::count, &OperationFigures::failed, &OperationFigures::unanswered,
                              &OperationFigures::unknown})
        this->*member += other.*member;
    for (const StatusCount& error : other.errors) add(error);
    latency.add(other.latency);
    server_time.add(other.server_time);
    network_time.add(other.network_time);
    total_seconds += other.total_seconds;
}

void OperationFigures::add(const StatusCount& error) {
    const auto known = std::ranges::find_if(
        errors, [&](const StatusCount& it) { return it.status == error.status && it.is_routine == error.is_routine; });
    if (known != errors.end()) {
        known->count += error.count;
    } else if (errors.size() < limits::operation_statuses.max) {
        errors.push_back(error);
    }
}

void OperationFailures::add(const OperationFailure& failure) {
    ++count;
    keep_if_new(examples, failure);
}

void OperationFailures::add(const OperationFailures& other) {
    count += other.count;
    for (const OperationFailure& example : other.examples) keep_if_new(examples, example);
}

bool OperationFailures::is_certain() const {
    return !examples.empty() && !examples.front().may_yet_complete;
}

void ProtocolSummary::add(const OperationRecord& operation) {
    figures_named(operations, protocol, operation.name).add(operation);
    max_depth = std::max(max_depth, operation.depth.value_or(0));
    if (operation.latency)
        keep_if_among_slowest(slowest, operation, [](const OperationRecord& it) { return it.latency; });
}

void OperationTotals::add(const ProtocolSummary& summary, ConnectionId connection) {
    if (!summary.protocol) return;
    for (const OperationFigures& kind : summary.operations) figures_named(kinds, kind.protocol, kind.name).add(kind);
    std::ranges::sort(kinds, {},
                      [](const OperationFigures& it) { return std::tuple{it.protocol, -it.total_seconds, it.name}; });
    for (const OperationRecord& operation : summary.slowest) {
        keep_if_among_slowest(slowest, Slow{operation, *summary.protocol, connection},
                              [](const Slow& it) { return it.operation.latency; });
    }
}

}  // namespace rdmascope
