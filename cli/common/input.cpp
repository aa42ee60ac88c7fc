#include "cli/common/input.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"
#include "engine/input/outcome.hpp"
#include "engine/input/read_ahead.hpp"
#include "engine/report/terminal.hpp"

namespace rdmascope::cli {
namespace {

/// Its text needs no heap.
class OutOfMemory final : public std::bad_alloc {
public:
    explicit OutOfMemory(FrameNumber frame) {
        fmt::format_to_n(text_.data(), text_.size() - 1,
                         "out of memory at frame {}; split the capture by time (editcap -c) or by host", frame);
    }

    const char* what() const noexcept override { return text_.data(); }

private:
    std::array<char, 128> text_{};
};

void feed(CaptureReader& reader, Analyser& analyser, bool show_progress, Mapper* mapper) {
    ProgressBar progress;
    for (auto batch = reader.next_batch(); !batch.empty(); batch = reader.next_batch()) {
        for (const Frame& frame : batch) {
            if (const auto mapped = mapper != nullptr ? mapper->apply(frame) : frame) analyser.add(*mapped);
        }
        if (show_progress && progress.is_due()) progress.draw(reader.progress(), analyser.totals().frames);
    }
}

void feed_on_two_threads(CaptureReader& reader, Analyser& analyser, bool show_progress) {
    ProgressBar progress;
    for (ReadAhead ahead{reader, analyser.options()}; const ReadAhead::Batch* batch = ahead.next();) {
        analyser.add(batch->inspected);
        if (show_progress && progress.is_due()) progress.draw(batch->progress, analyser.totals().frames);
    }
}

}  // namespace

std::optional<ReadProblem> analyse_file(const std::string& path, Analyser& analyser, bool show_progress,
                                        Mapper* mapper) {
    return analyse_file(*open_capture(path), display_name(path), analyser, show_progress, mapper);
}

std::optional<ReadProblem> analyse_file(CaptureReader& reader, const std::string& name, Analyser& analyser,
                                        bool show_progress, Mapper* mapper) {
    const Totals& totals = analyser.totals();
    try {
        const bool is_pipe = !reader.progress();
        if (is_pipe || mapper != nullptr) {
            feed(reader, analyser, show_progress, mapper);
        } else {
            feed_on_two_threads(reader, analyser, show_progress);
        }
        analyser.add_host_names(reader.host_names());
        analyser.finish();
    } catch (const std::bad_alloc&) {
        throw OutOfMemory{totals.frames};
    }

    if (const auto problem = describe_problem(name, reader, totals.frames)) complain(*problem);
    if (totals.rdma_packets == 0) throw CaptureError{why_no_rdma(name, reader, totals.frames, totals.skipped)};
    if (const auto& overflow = analyser.overflow()) {
        complain(fmt::format("{}, frame {}: {}", name, overflow->frame, message_of(*overflow)));
        return ReadProblem{.cause = message_of(*overflow)};
    }
    return reader.problem();
}

void complain_of_unread(const std::string& name, const SkippedFrames& skipped) {
    for (const std::string& line : describe_unread(skipped)) complain(fmt::format("not read in {}: {}", name, line));
}

void require_whole_packets(const std::string& name, const Totals& totals) {
    if (totals.sampled_packets == totals.rdma_packets) {
        throw CaptureError{name +
                           " holds RDMA only as sFlow samples, and this command needs every packet of a connection; "
                           "'rdmascope check' reads samples"};
    }
    if (totals.sampled_packets > 0)
        complain(fmt::format("not used in {}: {} of RDMA", name, counted(totals.sampled_packets, "sFlow sample")));
    complain_of_unread(name, totals.skipped);
}

}  // namespace rdmascope::cli
