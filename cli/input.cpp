#include "cli/input.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/terminal.hpp"
#include "engine/analysis/figures.hpp"
#include "engine/capture/outcome.hpp"
#include "engine/capture/read_ahead.hpp"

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
    const Totals& totals = analyser.totals();
    std::uint64_t networked = 0;
    try {
        const bool is_pipe = !reader.progress();
        networked = is_pipe || mapper != nullptr ? feed(reader, analyser, show_progress, mapper)
                                                 : feed_on_two_threads(reader, analyser, show_progress);
        analyser.finish();
    } catch (const std::bad_alloc&) {
        throw OutOfMemory{totals.frames};
    }

    if (const auto problem = describe_problem(name, reader, totals.frames)) complain(*problem);
    if (totals.rdma_packets == 0 && totals.too_deep_frames > 0) {
        throw CaptureError{
            fmt::format("no RDMA packets in {}, unless in the {} with more than {} layers of headers or "
                        "{} bytes of IPv6 extension headers, which is as deep as rdmascope looks",
                        name, counted(totals.too_deep_frames, "frame"), max_layers, max_ip_option_bytes)};
    }
    if (totals.rdma_packets == 0) throw CaptureError{why_no_rdma(name, reader, totals.frames, networked)};
    if (const auto& overflow = analyser.overflow()) {
        complain(fmt::format("{}, frame {}: {}", name, overflow->frame, message_of(*overflow)));
        return ReadProblem{.cause = message_of(*overflow)};
    }
    return reader.problem();
}

}  // namespace rdmascope::cli
