#include <fmt/format.h>

#include "cli/common/input.hpp"
#include "cli/compare/compare.hpp"
#include "engine/base/errors.hpp"
#include "engine/report/compare_report.hpp"

namespace rdmascope::cli {

Exit compare_captures(const CompareArguments& arguments) {
    if (arguments.inputs[0] == "-" && arguments.inputs[1] == "-")
        throw InputError{"only one of the two captures can come from standard input"};

    std::array<ComparedCapture, 2> digests;
    std::array<std::string, 2> names;
    bool is_damaged = false;
    for (std::size_t capture = 0; capture < 2; ++capture) {
        ComparedCapture& seen = digests.at(capture);
        Analyser analyser{{}, seen};
        const auto problem = analyse_file(arguments.inputs.at(capture), analyser);
        is_damaged |= problem && !problem->ends_mid_record;
        seen.finish(analyser);
        names.at(capture) = display_name(arguments.inputs.at(capture));
        require_whole_packets(names.at(capture), analyser.totals());
    }
    const Comparison comparison = compare(digests[0], digests[1]);
    if (comparison.directions.empty()) {
        throw InputError{fmt::format(
            "{} and {} have no RDMA packet in common; take both captures at the same time, on the same path", names[0],
            names[1])};
    }
    if (arguments.format == Format::json) {
        print_comparison_json(comparison, names);
    } else {
        print_comparison_text(comparison, names, arguments.all);
    }
    if (is_damaged) return Exit::failed;
    const auto differs = [](const Direction& it) { return !it.lost.empty() || !it.changed.empty(); };
    const bool has_fault = std::ranges::any_of(comparison.directions, differs) ||
                           std::ranges::any_of(comparison.unshared, &UnsharedRoute::is_unanswered);
    return has_fault ? Exit::found : Exit::clean;
}

}  // namespace rdmascope::cli
