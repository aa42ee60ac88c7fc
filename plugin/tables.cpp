#include "plugin/tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "engine/analysis/root_cause/connection_causes.hpp"
#include "engine/analysis/verdict/census.hpp"

namespace rdmascope::plugin {
namespace {

using ColumnKind = TableColumn::Kind;

constexpr auto connection_columns = std::to_array<TableColumn>({
    {"Connection", ColumnKind::count},
    {"Service", ColumnKind::text},
    {"Initiator", ColumnKind::text},
    {"Peer", ColumnKind::text},
    {"Verdict", ColumnKind::text},
    {"Packets", ColumnKind::count},
    {"Messages", ColumnKind::count},
    {"Retransmitted", ColumnKind::count},
    {"NAKs", ColumnKind::count},
    {"Median (ms)", ColumnKind::milliseconds},
    {"p99 (ms)", ColumnKind::milliseconds},
    {"Time lost (ms)", ColumnKind::milliseconds},
    {"Diagnosis", ColumnKind::paragraph},
});

std::vector<TableValue> values_of_connection(const CaptureState& capture, RowKey key) {
    const ConnectionSummary connection = capture.analyser().connection(ConnectionId{key});
    const Figures& figures = connection.figures;
    return {std::uint64_t{key},
            std::string{to_string(connection.service)},
            to_string(connection.ends[0]),
            to_string(connection.ends[1]),
            std::string{to_string(connection.verdict)},
            figures.packets,
            figures.messages,
            figures.retransmissions,
            figures.naks(),
            figures.latency.percentile(0.5),
            figures.latency.percentile(0.99),
            figures.costs.time_lost(),
            to_string(diagnose(connection))};
}

std::vector<RowKey> worst_connections_first(const CaptureState& capture) {
    std::vector<Rank> ranks;
    for (const ConnectionSummary& connection : capture.analyser().summaries()) ranks.push_back(rank_of(connection));
    std::vector<RowKey> keys(ranks.size());
    std::iota(keys.begin(), keys.end(), 0);
    std::ranges::sort(keys, {}, [&](RowKey key) { return ranks[key]; });
    return keys;
}

std::vector<RowKey> connection_of_frame(const CaptureState& capture, FrameNumber shown_number) {
    const auto id = capture.connection_at(shown_number);
    return id ? std::vector{raw(*id)} : std::vector<RowKey>{};
}

std::string describe_no_connection(const CaptureState& /*capture*/) {
    return "The capture holds no RDMA connection.";
}

constexpr auto root_cause_columns = std::to_array<TableColumn>({
    {"Root cause", ColumnKind::text},
    {"Certainty", ColumnKind::text},
    {"Culprit", ColumnKind::text},
    {"Connections", ColumnKind::count},
    {"Evidence in frames", ColumnKind::text},
    {"What is wrong", ColumnKind::paragraph},
    {"To do", ColumnKind::paragraph},
});

std::vector<TableValue> values_of_root_cause(const CaptureState& capture, RowKey key) {
    const ShownRootCause& cause = capture.root_causes().all().at(key);
    return {std::string{cause.kind->id},
            std::string{to_string(cause.certainty)},
            cause.culprit ? cause.culprit_address : "-",
            std::uint64_t{cause.connections.size()},
            cause.frames.empty() ? "-" : fmt::format("{}", fmt::join(cause.frames, ", ")),
            fmt::format("{}. {}", cause.kind->title, cause.message),
            cause.check};
}

std::vector<RowKey> worst_root_causes_first(const CaptureState& capture) {
    std::vector<RowKey> keys(capture.root_causes().all().size());
    std::iota(keys.begin(), keys.end(), 0);
    return keys;
}

std::vector<RowKey> root_causes_of_frame(const CaptureState& capture, FrameNumber shown_number) {
    std::vector<RowKey> keys;
    for (const RootCauseOnFrame& found : capture.root_causes_at(shown_number)) keys.push_back(found.cause->place);
    return keys;
}

std::string describe_empty_ranking(const CaptureState& capture) {
    return capture.is_finished() ? describe_no_root_cause(count_verdicts(capture.analyser().summaries()))
                                 : "The root causes are known only after the capture has stopped.";
}

}  // namespace

constexpr StatisticsTable connection_table{.title = "RDMA Connections",
                                           .option = "rdmascope,connections",
                                           .columns = connection_columns,
                                           .worst_first = worst_connections_first,
                                           .rows_of_frame = connection_of_frame,
                                           .values_of = values_of_connection,
                                           .describe_emptiness = describe_no_connection};

constexpr StatisticsTable root_cause_table{.title = "RDMA Root Causes",
                                           .option = "rdmascope,root-causes",
                                           .columns = root_cause_columns,
                                           .worst_first = worst_root_causes_first,
                                           .rows_of_frame = root_causes_of_frame,
                                           .values_of = values_of_root_cause,
                                           .describe_emptiness = describe_empty_ranking};

}  // namespace rdmascope::plugin
