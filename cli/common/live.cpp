#include "cli/common/live.hpp"

#include <fmt/format.h>

#include "engine/report/terminal.hpp"

namespace rdmascope::cli {

std::optional<Time> end_after(std::optional<Duration> duration) {
    return duration ? std::optional{replay::clock_now() + *duration} : std::nullopt;
}

void print_trouble(const replay::Trouble& trouble) {
    const std::string when = trouble.frame != 0 ? fmt::format(" after frame {}", trouble.frame) : "";
    fmt::print("{}{}: {}\nIts console:\n{}\n",
               paint(trouble.is_fatal ? "The guest's kernel crashed" : "The guest's kernel warned", Colour::red), when,
               trouble.headline, trouble.console);
}

Recording::Recording(const Output& output, Remains remains) {
    if (!output.path.empty())
        writer_ = std::make_unique<CaptureWriter>(output, WriterOptions{.remains = remains, .rounds_pcap_times = true});
}

Recording::~Recording() {
    try {
        if (writer_ && !writer_->is_empty()) finish();
    } catch (const std::exception& error) {
        complain(error.what());
    }
}

replay::Tap Recording::tap() {
    if (!writer_) return {};
    return [this](Time time, Bytes frame) {
        try {
            writer_->add(time, frame);
        } catch (const std::exception&) {
            writer_.reset();
            throw;
        }
    };
}

void Recording::finish() {
    if (const auto writer = std::move(writer_)) writer->finish();
}

}  // namespace rdmascope::cli
