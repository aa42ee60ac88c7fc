#include <unistd.h>

#include "cli/check_hex.hpp"
#include "cli/input.hpp"

namespace rdmascope::cli {
namespace {

class ReportingSink final : public Sink {
public:
    explicit ReportingSink(CheckReport& report) : report_{report} {}

    void found(const Finding& finding) override {
        worst_ = std::max(worst_, std::optional{finding.severity});
        report_.add(finding);
    }

    std::optional<Severity> worst() const { return worst_; }

private:
    CheckReport& report_;
    std::optional<Severity> worst_;
};

}  // namespace

Exit check(const CheckArguments& arguments) {
    if (!arguments.hex && arguments.inputs.size() != 1)
        throw std::runtime_error{"check takes one capture file, or - for standard input (see --help)"};

    const auto report = arguments.format == Format::json ? make_json_report() : make_text_report(arguments.all);
    ReportingSink sink{*report};
    AnalysisOptions options = arguments.analysis;
    options.exact_bytes = arguments.hex;
    Analyser analyser{options, sink};

    std::vector<PacketDetails> packets;
    std::optional<ReadProblem> problem;
    if (arguments.hex) {
        packets = analyse_hex(arguments, analyser);
    } else {
        const bool streams_to_terminal =
            (arguments.all || arguments.format == Format::json) && isatty(STDOUT_FILENO) != 0;
        problem = analyse_file(arguments.inputs.front(), analyser, !streams_to_terminal);
    }
    report->finish(analyser, packets);

    if (problem && !problem->ends_mid_record) return Exit::failed;
    return arguments.fail_on && sink.worst() >= arguments.fail_on ? Exit::found : Exit::clean;
}

}  // namespace rdmascope::cli
