#include "cli/check/checker.hpp"

namespace rdmascope::cli {
namespace {

AnalysisOptions analysis_for(const CheckArguments& arguments) {
    AnalysisOptions options = arguments.analysis;
    options.exact_bytes = arguments.hex;
    return options;
}

std::unique_ptr<CheckReport> make_report(const CheckArguments& arguments, const ConnectionTable& table) {
    if (arguments.format == Format::csv) return make_csv_report();
    if (arguments.format == Format::json)
        return arguments.is_live() ? make_json_lines_report(table) : make_json_report();
    return arguments.is_live() ? make_live_text_report(arguments.all, table) : make_text_report(arguments.all);
}

}  // namespace

Checker::Checker(const CheckArguments& arguments)
    : arguments_{arguments},
      analyser_{analysis_for(arguments), *this},
      selection_{arguments.criteria},
      report_{make_report(arguments, analyser_.table())} {}

void Checker::report_suspicions(Time before) {
    while (!suspicions_.empty() && suspicions_.begin()->second.time < before) {
        const Finding finding = suspicions_.extract(suspicions_.begin()).mapped();
        if (selection_.admits(finding, analyser_)) report_->add_suspicion(finding);
    }
}

void Checker::suspected(const Finding& finding) {
    selection_.suspected(finding);
    if (arguments_.is_live()) suspicions_.emplace(finding.serial, finding);
}

void Checker::found(const Finding& finding) {
    suspicions_.erase(finding.serial);
    if (!selection_.admits(finding, analyser_)) return;
    worst_ = std::max(worst_, std::optional{finding.severity});
    report_->add(finding);
}

CheckResult Checker::result() const {
    CheckResult result{.totals = analyser_.totals(),
                       .all_connections = analyser_.connection_count(),
                       .root_causes = analyser_.root_causes(),
                       .connections = analyser_.summaries(),
                       .transactions = analyser_.transactions(),
                       .pauses = analyser_.pauses(),
                       .group_by = arguments_.group_by};
    result.remarks = analyser_.remarks();
    result.selects_nothing = selection_.misses(result.connections, result.totals.start);
    if (selection_.is_partial()) {
        const auto is_selected = [&](ConnectionId id) {
            return selection_.admits(result.connections[raw(id)], result.totals.start);
        };
        std::erase_if(result.root_causes,
                      [&](const RootCause& it) { return std::ranges::none_of(it.connections, is_selected); });
        std::erase_if(result.remarks,
                      [&](const Remark& it) { return std::ranges::none_of(it.connections, is_selected); });
        std::erase_if(result.transactions,
                      [&](const Transaction& it) { return !it.connection || !is_selected(*it.connection); });
        result.connections.keep_if(
            [&](const ConnectionSummary& it) { return selection_.admits(it, result.totals.start); });
    }
    if (result.group_by) result.groups = group(result.connections, *result.group_by);
    return result;
}

}  // namespace rdmascope::cli
