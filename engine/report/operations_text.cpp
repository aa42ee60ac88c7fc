#include "engine/report/operations_text.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t listed_kinds = 8;

/// A part dominates if its median is over this many times that of the other part.
constexpr int dominance = 2;

Cell time_cell(std::optional<Duration> duration) {
    return {duration ? show_time(*duration) : "-", true};
}

Cell percentile_cell(const Histogram& histogram, double share) {
    return time_cell(histogram.count() > 0 ? std::optional{histogram.percentile(share)} : std::nullopt);
}

Cell count_cell(std::uint64_t count, bool is_bad = false) {
    return {std::to_string(count), true, is_bad && count > 0 ? std::optional{Colour::red} : std::nullopt};
}

Row heading_row(std::initializer_list<const char*> names) {
    Row row;
    for (const char* name : names) row.push_back({name});
    return row;
}

std::string describe_split(const OperationFigures& figures, const ProtocolInfo& words) {
    const Duration server = figures.server_time.percentile(0.5);
    const Duration network = figures.network_time.percentile(0.5);
    std::string verdict = fmt::format("neither the {} nor the network dominates", words.server);
    if (server > multiplied(network, dominance)) verdict = fmt::format("the {} takes most of the time", words.server);
    if (network > multiplied(server, dominance)) verdict = "the network takes most of the time";
    return fmt::format("{}: {}. The medians are {} in the {} and {} in the network.", figures.name, verdict,
                       show_time(server), words.server, show_time(network));
}

OperationTable tabulate_protocol(std::span<const OperationFigures> kinds, bool all) {
    const ProtocolInfo& words = info(kinds.front().protocol.value());
    const std::string title = fmt::format("{} {}", words.name, words.request);
    std::vector<Row> rows{
        heading_row({title.c_str(), "count", "failed", "unanswered", "median", "p99", "max", "server", "network"})};
    for (const OperationFigures& kind : kinds) {
        if (!all && rows.size() > listed_kinds && !kind.moves_data && kind.failed + kind.unanswered == 0) continue;
        rows.push_back({{std::string{kind.name}},
                        count_cell(kind.count),
                        count_cell(kind.failed, true),
                        count_cell(kind.unanswered, true),
                        percentile_cell(kind.latency, 0.5),
                        percentile_cell(kind.latency, 0.99),
                        percentile_cell(kind.latency, 1),
                        percentile_cell(kind.server_time, 0.5),
                        percentile_cell(kind.network_time, 0.5)});
    }
    std::vector<std::string> notes;
    if (const std::size_t hidden = kinds.size() + 1 - rows.size(); hidden > 0)
        notes.push_back(fmt::format("... and {}; --all lists them", counted(hidden, "more kind")));

    // Without reads or writes, the kind that took the most time stands for all.
    const bool moves_data = std::ranges::any_of(kinds, &OperationFigures::moves_data);
    for (const OperationFigures& kind : moves_data ? kinds : kinds.first(1)) {
        if (kind.moves_data == moves_data && kind.server_time.count() > 0) notes.push_back(describe_split(kind, words));
    }
    return {rows, notes};
}

OperationTable tabulate_slowest(std::span<const OperationTotals::Slow> slowest) {
    std::vector<Row> rows{heading_row(
        {"slowest operations", "latency", "server", "network", "connection", "request frame", "reply frame"})};
    for (const auto& [operation, protocol, connection] : slowest) {
        rows.push_back({{label_of(operation.name, operation.extent)},
                        time_cell(operation.latency),
                        time_cell(operation.server_time),
                        time_cell(operation.network_time()),
                        count_cell(raw(connection)),
                        count_cell(operation.request.frame),
                        count_cell(operation.reply.frame)});
    }
    return {rows};
}

}  // namespace

std::vector<OperationTable> tabulate(const OperationTotals& totals, bool all) {
    std::vector<OperationTable> tables;
    for (std::span<const OperationFigures> rest = totals.kinds; !rest.empty();) {
        const auto count = std::ranges::count(rest, rest.front().protocol, &OperationFigures::protocol);
        tables.push_back(tabulate_protocol(rest.first(static_cast<std::size_t>(count)), all));
        rest = rest.subspan(static_cast<std::size_t>(count));
    }
    if (!totals.slowest.empty()) tables.push_back(tabulate_slowest(totals.slowest));
    return tables;
}

void print_operations(const OperationTotals& totals, bool all) {
    for (const auto& [rows, notes] : tabulate(totals, all)) {
        print_aligned(rows);
        for (const std::string& note : notes) print_paragraph(note, 0);
        fmt::print("\n");
    }
}

std::vector<std::string> describe_protocol(const ProtocolSummary& summary) {
    if (!summary.protocol) return {};
    const ProtocolInfo& words = info(*summary.protocol);
    const Negotiated& negotiated = summary.negotiated;
    std::vector<std::string> parts{std::string{words.name}};
    if (!negotiated.server_name.empty()) parts.front() += " to " + negotiated.server_name;
    if (!negotiated.client_name.empty()) parts.front() += " from " + negotiated.client_name;
    for (const Negotiated::Setting& setting : negotiated.settings)
        parts.push_back(fmt::format(fmt::runtime(setting.text), setting.value));
    std::uint64_t count = 0;
    std::uint64_t unknown = 0;
    for (const OperationFigures& kind : summary.operations) {
        count += kind.count;
        unknown += kind.unknown;
    }
    if (count > 0) parts.push_back(counted(count, words.request));
    if (unknown > 0) parts.back() += fmt::format(" ({} without a result in the capture)", unknown);
    if (summary.max_depth > 0) parts.push_back(fmt::format("max depth {}", summary.max_depth));
    if (summary.out_of_credits > 0) parts.push_back("out of credits " + times(summary.out_of_credits));
    return parts;
}

std::vector<std::string> describe_exchanges(const ProtocolSummary& summary) {
    if (!summary.exchanges) return {};
    const OperationFigures& figures = *summary.exchanges;
    std::vector<std::string> parts{
        fmt::format("timed {} of {}, each with a SEND in reply: median {}", counted(figures.latency.count(), "SEND"),
                    to_string(summary.hosts.requester), show_time(figures.latency.percentile(0.5)))};
    if (figures.server_time.count() == 0) return parts;
    parts.push_back(
        fmt::format("{} in {}", show_time(figures.server_time.percentile(0.5)), to_string(summary.hosts.responder)));
    parts.push_back(show_time(figures.network_time.percentile(0.5)) + " in the network");
    return parts;
}

}  // namespace rdmascope
