#include <fmt/core.h>
#include <unistd.h>

#include "cli/check_hex.hpp"
#include "cli/input.hpp"
#include "cli/selection.hpp"
#include "engine/analysis/figures.hpp"

namespace rdmascope::cli {
namespace {

/// Analyses one capture, and hands what is selected to the report.
class Checker final : private Sink {
public:
    Checker(const AnalysisOptions& options, const Criteria& criteria, CheckReport& report)
        : analyser_{options, *this}, selection_{criteria}, report_{report} {}

    Analyser& analyser() { return analyser_; }
    std::optional<Severity> worst() const { return worst_; }

    CheckResult result(std::optional<GroupBy> group_by) const {
        CheckResult result{.totals = analyser_.totals(),
                           .all_connections = analyser_.connection_count(),
                           .connections = analyser_.connections(),
                           .transactions = analyser_.transactions(),
                           .pauses = analyser_.pauses(),
                           .group_by = group_by};
        result.remarks = analyser_.remarks(result.connections);
        result.selects_nothing = selection_.misses(result.connections, result.totals.start);
        if (selection_.is_partial()) {
            const auto is_selected = [&](ConnectionId id) {
                return selection_.admits(result.connections[raw(id)], result.totals.start);
            };
            std::erase_if(result.remarks,
                          [&](const Remark& it) { return std::ranges::none_of(it.connections, is_selected); });
            std::erase_if(result.transactions,
                          [&](const Transaction& it) { return !it.connection || !is_selected(*it.connection); });
            std::erase_if(result.connections,
                          [&](const ConnectionSummary& it) { return !selection_.admits(it, result.totals.start); });
        }
        if (group_by) result.groups = group(result.connections, *group_by);
        return result;
    }

private:
    void packet(const PacketEvent& event) override { selection_.packet(event.observed, analyser_.totals().start); }
    void suspected(const Finding& finding) override { selection_.suspected(finding); }

    void found(const Finding& finding) override {
        if (!selection_.admits(finding, analyser_)) return;
        worst_ = std::max(worst_, std::optional{finding.severity});
        report_.add(finding);
    }

    Analyser analyser_;
    Selection selection_;
    CheckReport& report_;
    std::optional<Severity> worst_;
};

std::unique_ptr<CheckReport> make_report(const CheckArguments& arguments) {
    if (arguments.format == Format::csv) return make_csv_report();
    return arguments.format == Format::json ? make_json_report() : make_text_report(arguments.all);
}

}  // namespace

Exit check(const CheckArguments& arguments) {
    if (!arguments.hex && arguments.inputs.size() != 1)
        throw std::runtime_error{"check takes one capture file, or - for standard input (see --help)"};

    const auto report = make_report(arguments);
    AnalysisOptions options = arguments.analysis;
    options.exact_bytes = arguments.hex;
    Checker checker{options, arguments.criteria, *report};
    Analyser& analyser = checker.analyser();

    std::vector<PacketDetails> packets;
    std::optional<ReadProblem> problem;
    if (arguments.hex) {
        packets = analyse_hex(arguments, analyser);
    } else {
        const bool streams_to_terminal =
            (arguments.all || arguments.format == Format::json) && isatty(STDOUT_FILENO) != 0;
        problem = analyse_file(arguments.inputs.front(), analyser, !streams_to_terminal);
    }
    CheckResult result = checker.result(arguments.group_by);
    result.packets = std::move(packets);
    report->finish(result);
    if (result.selects_nothing) {
        throw std::runtime_error{fmt::format("nothing in the capture matches the selection; it holds {} in {}",
                                             counted(result.all_connections, "connection"),
                                             show_time(result.totals.end - result.totals.start))};
    }

    if (problem && !problem->ends_mid_record) return Exit::failed;
    return arguments.fail_on && checker.worst() >= arguments.fail_on ? Exit::found : Exit::clean;
}

}  // namespace rdmascope::cli
