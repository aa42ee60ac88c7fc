// Analyses one capture, and hands what is selected to the report.
#pragma once

#include <map>

#include "cli/check/selection.hpp"
#include "engine/exports/metrics.hpp"
#include "engine/exports/trace.hpp"
#include "engine/index/intervals/window_recorder.hpp"
#include "engine/report/check_report.hpp"

namespace rdmascope::cli {

class Checker {
public:
    explicit Checker(const CheckArguments& arguments);

    Analyser& analyser() { return analyser_; }
    CheckReport& report() { return *report_; }
    std::optional<Severity> worst() const { return worst_; }

    /// How many of the selected connections the snap length keeps from being judged.
    std::uint64_t cut_too_short() const { return cut_too_short_; }

    const std::optional<Metrics>& metrics() const { return metrics_; }

    /// For a live capture: reports the findings that were raised before this time, and are still not final.
    void report_suspicions(Time before);

    /// For when the analyser has finished.
    CheckResult result();

private:
    template <typename Base>
    class Listener;

    std::unique_ptr<Sink> make_listener();
    std::unique_ptr<CheckReport> make_export();
    void release(Release released);
    void select(CheckResult& part);
    void add_up(CheckResult& part, const Ended& ended);
    void packet(const Observed& on) { selection_.packet(on, analyser_.totals().start); }
    void count_in_series(const PacketEvent& event);
    void count_in_series(const CompletionEvent& event);
    void suspected(const Finding& finding);
    void found(const Finding& finding);

    const CheckArguments& arguments_;
    std::vector<Sink*> recorders_;  ///< those below that the arguments ask for
    std::unique_ptr<Sink> listener_;
    Analyser analyser_;
    Selection selection_;
    std::optional<IntervalRecorder> intervals_;
    std::optional<SeriesBuilder> series_;
    std::optional<Grouping> groups_;
    OperationTotals operations_;
    std::uint64_t cut_too_short_ = 0;
    std::optional<WindowRecorder> window_;
    std::optional<MessageLog> messages_;
    std::optional<TraceLog> trace_;
    std::optional<Metrics> metrics_;
    std::unique_ptr<CheckReport> report_;
    std::optional<Severity> worst_;
    std::map<std::uint64_t, Finding> suspicions_;  ///< by serial; those not yet reported
};

}  // namespace rdmascope::cli
