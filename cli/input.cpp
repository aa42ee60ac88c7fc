#include "cli/input.hpp"

#include "cli/terminal.hpp"
#include "engine/capture/outcome.hpp"

namespace rdmascope::cli {

std::optional<ReadProblem> analyse_file(const std::string& path, Analyser& analyser, bool show_progress) {
    const auto reader = open_capture(path);
    std::uint64_t networked = 0;
    {
        ProgressBar progress;
        for (auto batch = reader->next_batch(); !batch.empty(); batch = reader->next_batch()) {
            analyser.add(batch);
            for (const Frame& frame : batch) networked += frame.link != LinkType::other ? 1U : 0U;
            if (show_progress && progress.is_due()) progress.draw(reader->progress(), analyser.totals().frames);
        }
    }
    analyser.finish();

    const std::string name = display_name(path);
    const Totals& totals = analyser.totals();
    if (const auto problem = describe_problem(name, *reader, totals.frames)) complain(*problem);
    if (totals.rdma_packets == 0) throw CaptureError{why_no_rdma(name, *reader, totals.frames, networked)};
    return reader->problem();
}

}  // namespace rdmascope::cli
