// A test suite for each target. A known deviation counts as skipped, so that only news turns a build red.

#include <fmt/format.h>

#include <filesystem>

#include "cli/json.hpp"
#include "cli/probe_report.hpp"
#include "engine/analysis/figures.hpp"

namespace rdmascope::cli {
namespace {

std::string for_xml(const std::string& text) {
    // The JSON library knows how to mend UTF-8.
    const auto sound = Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
    std::string escaped;
    for (const char letter : sound) {
        const bool is_control = static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t';
        if (std::string_view{"&<>\""}.find(letter) != std::string_view::npos) {
            escaped += fmt::format("&#{};", int{letter});
        } else {
            escaped += is_control ? '?' : letter;
        }
    }
    return escaped;
}

std::string outcome_element(const probes::Probe& probe, const ProbeRun* run) {
    if (run == nullptr) return R"(<error message="not run"/>)";
    const probes::Result& result = run->result;
    if (result.outcome == probes::Outcome::pass) return {};
    if (!run->has_failed()) return fmt::format(R"(<skipped message="{}"/>)", for_xml(result.got));
    const std::string message = for_xml(fmt::format("{}: got {}", result.expected, result.got));
    if (run->known) return fmt::format(R"(<skipped message="known deviation: {}"/>)", message);
    const std::string details =
        fmt::format("{} (basis: {})\n{}:{}\n{}\n{}", probe.rule, to_string(probe.basis), probe.file, result.line,
                    run->capture, run->trouble ? run->trouble->console : "");
    return fmt::format(R"(<failure message="{}">{}</failure>)", message, for_xml(details));
}

}  // namespace

void print_junit(const ProbeReport& report) {
    fmt::print("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"rdmascope probe\">\n");
    for (const TargetRuns& target : report.targets) {
        const std::size_t news = target.count(&ProbeRun::is_news);
        fmt::print("  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
                   for_xml(target.description), report.probes.size(), news, report.probes.size() - target.runs.size(),
                   target.runs.size() - news - target.count(probes::Outcome::pass));
        for (std::size_t index = 0; index < report.probes.size(); ++index) {
            const probes::Probe& probe = report.probes[index];
            const ProbeRun* run = index < target.runs.size() ? &target.runs[index] : nullptr;
            fmt::print("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                       for_xml(target.name + '.' + std::filesystem::path{probe.file}.stem().string()),
                       for_xml(probe.name), seconds_in(run != nullptr ? run->time : Duration{}),
                       outcome_element(probe, run));
        }
        fmt::print("  </testsuite>\n");
    }
    fmt::print("</testsuites>\n");
}

}  // namespace rdmascope::cli
