#include "cli/input.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/terminal.hpp"
#include "engine/capture/outcome.hpp"
#include "engine/capture/read_ahead.hpp"

namespace rdmascope::cli {
namespace {

/// Returns how many frames were of a link type that can carry RDMA.
std::uint64_t feed(CaptureReader& reader, Analyser& analyser, bool show_progress, Mapper* mapper) {
    std::uint64_t networked = 0;
    ProgressBar progress;
    for (auto batch = reader.next_batch(); !batch.empty(); batch = reader.next_batch()) {
        for (const Frame& frame : batch) {
            networked += frame.link != LinkType::other ? 1U : 0U;
            if (const auto mapped = mapper != nullptr ? mapper->apply(frame) : frame) analyser.add(*mapped);
        }
        if (show_progress && progress.is_due()) progress.draw(reader.progress(), analyser.totals().frames);
    }
    return networked;
}

std::uint64_t feed_on_two_threads(CaptureReader& reader, Analyser& analyser, bool show_progress) {
    std::uint64_t networked = 0;
    ProgressBar progress;
    for (ReadAhead ahead{reader, analyser.options()}; const ReadAhead::Batch* batch = ahead.next();) {
        analyser.add(batch->inspected);
        networked += batch->networked;
        if (show_progress && progress.is_due()) progress.draw(batch->progress, analyser.totals().frames);
    }
    return networked;
}

}  // namespace

bool is_same_file(const std::string& input, const std::string& output) {
    struct stat in{};
    struct stat out{};
    const bool exist =
        (input == "-" ? fstat(STDIN_FILENO, &in) : stat(input.c_str(), &in)) == 0 && stat(output.c_str(), &out) == 0;
    return exist && in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

std::optional<ReadProblem> analyse_file(const std::string& path, Analyser& analyser, bool show_progress,
                                        Mapper* mapper) {
    return analyse_file(*open_capture(path), display_name(path), analyser, show_progress, mapper);
}

std::optional<ReadProblem> analyse_file(CaptureReader& reader, const std::string& name, Analyser& analyser,
                                        bool show_progress, Mapper* mapper) {
    const bool is_pipe = !reader.progress();
    const std::uint64_t networked = is_pipe || mapper != nullptr ? feed(reader, analyser, show_progress, mapper)
                                                                 : feed_on_two_threads(reader, analyser, show_progress);
    analyser.finish();

    const Totals& totals = analyser.totals();
    if (const auto problem = describe_problem(name, reader, totals.frames)) complain(*problem);
    if (totals.rdma_packets == 0) throw CaptureError{why_no_rdma(name, reader, totals.frames, networked)};
    return reader.problem();
}

}  // namespace rdmascope::cli
