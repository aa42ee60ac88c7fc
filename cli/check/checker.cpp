#include "cli/check/checker.hpp"

#include <filesystem>

#include "cli/check/tee.hpp"
#include "engine/base/errors.hpp"
#include "engine/base/number_format.hpp"
#include "engine/exports/messages_csv.hpp"
#include "engine/index/timeline/recorder.hpp"
#include "engine/report/html/check_html.hpp"

namespace rdmascope::cli {
namespace {

AnalysisOptions analysis_for(const CheckArguments& arguments) {
    AnalysisOptions options = arguments.analysis;
    if (arguments.hex) options.fidelity = std::max(options.fidelity, Fidelity::exact_bytes);
    return options;
}

/// A page is meant to be passed on, so it does not name the user's folders.
std::string subject_of(const CheckArguments& arguments) {
    if (arguments.hex) return "packets given as hex";
    if (arguments.inputs.size() != 1) return counted(arguments.inputs.size(), "capture file");
    return arguments.inputs[0] == "-" ? "standard input"
                                      : std::filesystem::path{arguments.inputs[0]}.filename().string();
}

bool is_export(const CheckArguments& arguments) {
    return arguments.lists_messages || arguments.format == Format::perfetto;
}

/// These look up the connection of each packet or message when the capture has ended.
bool keeps_every_connection(const CheckArguments& arguments) {
    return is_export(arguments) || arguments.format == Format::html;
}

void refuse_options_that_do_not_fit(const CheckArguments& arguments) {
    const Format format = arguments.format;
    if (arguments.series && format != Format::csv && format != Format::json)
        throw InputError{"--series needs --format csv or --format json"};
    if (arguments.lists_messages && format != Format::csv) throw InputError{"--messages needs --format csv"};
    if (arguments.group_by && format == Format::perfetto)
        throw InputError{"a Perfetto trace is always grouped by host, so it does not take --group-by"};
    if (arguments.kept_connections && keeps_every_connection(arguments))
        throw InputError{
            "--format html, --format perfetto and --messages keep every connection, so they do not take "
            "--keep-connections"};
    if (!arguments.narrows_figures) return;
    if (!arguments.criteria.from && !arguments.criteria.until) throw InputError{"--window needs --from or --until"};
    if (format == Format::html) throw InputError{"--window needs --format text, json or csv"};
}

/// A page draws its heat maps from the series of the hosts.
std::optional<SeriesBy> series_for(const CheckArguments& arguments) {
    return arguments.format == Format::html ? SeriesBy::host : arguments.series;
}

std::unique_ptr<CheckReport> make_report(const CheckArguments& arguments, const Analyser& analyser, Sink& listener) {
    const ConnectionTable& table = analyser.table();
    if (arguments.format == Format::html) {
        // Its ladders need memory for every frame, and a live capture has no end.
        if (arguments.is_live())
            throw InputError{"--format html needs a capture file; make one with -i INTERFACE --record FILE"};
        return make_html_report(subject_of(arguments), arguments.all,
                                [&] { return dynamic_cast<TimelineBuilder&>(listener).take_timeline(analyser); });
    }
    if (arguments.format == Format::csv) return make_csv_report();
    if (arguments.format == Format::json)
        return arguments.is_live() ? make_json_lines_report(table) : make_json_report();
    return arguments.is_live() ? make_live_text_report(arguments.all, table) : make_text_report(arguments.all);
}

}  // namespace

/// Passes the analyser's events to the checker, and to a base class that may keep them.
template <typename Base>
class Checker::Listener final : public Base {
public:
    template <typename... BaseArguments>
    explicit Listener(Checker& checker, const BaseArguments&... arguments) : Base{arguments...}, checker_{checker} {}

    void packet(const PacketEvent& event) override {
        Base::packet(event);
        checker_.packet(event.observed);
        if (checker_.intervals_) checker_.count_in_series(event);
    }
    void completed(const CompletionEvent& event) override {
        Base::completed(event);
        if (checker_.intervals_) checker_.count_in_series(event);
    }
    void sampled(const Observed& sample) override {
        Base::sampled(sample);
        checker_.packet(sample);
    }
    void suspected(const Finding& finding) override {
        Base::suspected(finding);
        checker_.suspected(finding);
    }
    void found(const Finding& finding) override {
        Base::found(finding);
        checker_.found(finding);
    }

private:
    Checker& checker_;
};

/// Only the ladders of an HTML report need a record of each packet.
std::unique_ptr<Sink> Checker::make_listener() {
    if (arguments_.format == Format::html) return std::make_unique<Listener<TimelineBuilder>>(*this);
    if (is_export(arguments_) || arguments_.narrows_figures || arguments_.metrics)
        return std::make_unique<Listener<Tee>>(*this, recorders_);
    return std::make_unique<Listener<Sink>>(*this);
}

Checker::Checker(const CheckArguments& arguments)
    : arguments_{arguments},
      listener_{make_listener()},
      analyser_{analysis_for(arguments), *listener_},
      selection_{arguments.criteria} {
    refuse_options_that_do_not_fit(arguments);
    if (const auto key = series_for(arguments)) series_.emplace(intervals_.emplace(), analyser_, *key);
    if (arguments.group_by) groups_.emplace(*arguments.group_by);
    if (arguments.narrows_figures)
        recorders_.push_back(
            &window_.emplace(analyser_, [this] { return selection_.window(analyser_.totals().start); }));
    if (arguments.metrics)
        recorders_.push_back(
            &metrics_.emplace(analyser_, [this](const Flow& flow) { return selection_.admits(flow); }));
    report_ = is_export(arguments) ? make_export() : make_report(arguments, analyser_, *listener_);

    // Packets given as hex are few, and are described when the analyser has finished.
    if (keeps_every_connection(arguments) || arguments.hex) return;
    const auto kept = arguments.kept_connections;
    const IsSelected is_selected = [this](ConnectionId id) { return selection_.admits(id, analyser_); };
    analyser_.release_to([this](Release released) { release(std::move(released)); },
                         kept ? KeptConnections{*kept, *kept} : KeptConnections{},
                         selection_.is_partial() ? is_selected : IsSelected{});
}

std::unique_ptr<CheckReport> Checker::make_export() {
    MessageLog& messages = messages_.emplace(analyser_.table());
    recorders_.push_back(&messages);
    if (arguments_.lists_messages) return make_messages_report(analyser_, messages);
    TraceLog& trace = trace_.emplace();
    recorders_.push_back(&trace);
    return make_trace_report(analyser_, {messages, trace, intervals_.emplace()});
}

void Checker::count_in_series(const CompletionEvent& event) {
    if (selection_.overlaps(event.time, event.time, analyser_.totals().start)) intervals_.value().add(event);
}

void Checker::count_in_series(const PacketEvent& event) {
    const Observed& on = event.observed;
    if (!event.owner.flow || event.copy_of != 0) return;
    intervals_.value().add(analyser_.table()[*event.owner.flow], on,
                           selection_.overlaps(on.time, on.time, analyser_.totals().start));
}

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
    if (metrics_) metrics_->add(finding);
    report_->add(finding);
}

/// For connections that have ended, and for what is said about them.
void Checker::select(CheckResult& part) {
    if (!selection_.is_partial()) return;
    selection_.choose_among(part.connections, analyser_.totals().start);
    const auto is_selected = [&](ConnectionId id) { return selection_.admits(id, analyser_); };
    const auto keep_selected = [&](auto& conclusions) {
        std::erase_if(conclusions, [&](const auto& it) { return std::ranges::none_of(it.connections, is_selected); });
    };
    keep_selected(part.root_causes);
    keep_selected(part.remarks);
    std::erase_if(part.transactions,
                  [&](const Transaction& it) { return !it.connection || !is_selected(*it.connection); });
}

void Checker::add_up(CheckResult& part, const Ended& ended) {
    if (window_) {
        window_->finish(ended);
        part.connections.revise_with([this](ConnectionSummary& summary) { window_.value().narrow(summary); });
    } else {
        operations_ = part.connections.operations(std::move(operations_));
    }
    if (series_) series_->add(ended.flows(), part.connections);

    if (!window_ && !groups_ && analyser_.totals().snap_length_needed == 0) return;
    for (const ConnectionSummary& summary : part.connections) {
        if (window_ && summary.protocol) operations_.add(*summary.protocol, summary.id);
        if (groups_) groups_->add(summary);
        if (summary.snap_length_needed != 0 && summary.verdict == Verdict::inconclusive) ++cut_too_short_;
    }
}

void Checker::release(Release released) {
    CheckResult part{.connections = std::move(released.connections),
                     .transactions = std::move(released.transactions),
                     .group_by = arguments_.group_by};
    select(part);
    add_up(part, released.ended);
    if (series_) part.intervals = series_->is_full() ? series_->take_rows() : std::vector<IntervalRow>{};
    report_->release(part);

    if (window_) window_->forget(released.ended);
    for (const Flow* flow : released.ended.flows()) {
        if (intervals_) intervals_->forget(flow->id);
        if (metrics_) metrics_->forget(flow->id);
    }
}

CheckResult Checker::result() {
    CheckResult result{.totals = analyser_.totals(),
                       .all_connections = analyser_.connection_count(),
                       .window = selection_.window(analyser_.totals().start),
                       .has_narrowed_figures = window_.has_value(),
                       .root_causes = analyser_.root_causes(),
                       .connections = analyser_.summaries(),
                       .transactions = analyser_.transactions(),
                       .remarks = analyser_.remarks(),
                       .pauses = window_ ? window_->pauses() : analyser_.pauses(),
                       .group_by = arguments_.group_by};
    select(result);
    result.selects_nothing = selection_.misses();
    if (arguments_.format == Format::json && !selection_.is_partial()) result.measurements = analyser_.measurements();

    add_up(result, Ended{analyser_.table()});
    result.operations = std::move(operations_);
    if (groups_) result.groups = std::move(*groups_).worst_first();
    if (result.group_by == GroupBy::host) put_outliers_first(result.groups, analyser_.hosts(), result.root_causes);
    if (series_) result.intervals = series_->take_rows();
    return result;
}

}  // namespace rdmascope::cli
