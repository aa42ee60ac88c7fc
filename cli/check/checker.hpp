// Analyses one capture, and hands what is selected to the report.
#pragma once

#include <map>

#include "cli/check/selection.hpp"
#include "engine/report/check_report.hpp"

namespace rdmascope::cli {

class Checker {
public:
    explicit Checker(const CheckArguments& arguments);

    Analyser& analyser() { return analyser_; }
    CheckReport& report() { return *report_; }
    std::optional<Severity> worst() const { return worst_; }

    /// For a live capture: reports the findings that were raised before this time, and are still not final.
    void report_suspicions(Time before);

    /// For when the analyser has finished.
    CheckResult result() const;

private:
    template <typename Base>
    class Listener;

    std::unique_ptr<Sink> make_listener();
    void packet(const Observed& on) { selection_.packet(on, analyser_.totals().start); }
    void count_in_series(const PacketEvent& event);
    void suspected(const Finding& finding);
    void found(const Finding& finding);

    const CheckArguments& arguments_;
    std::unique_ptr<Sink> listener_;
    Analyser analyser_;
    Selection selection_;
    std::unique_ptr<CheckReport> report_;
    std::optional<IntervalRecorder> intervals_;
    std::optional<Severity> worst_;
    std::map<std::uint64_t, Finding> suspicions_;  ///< by serial; those not yet reported
};

}  // namespace rdmascope::cli
