#include <fmt/format.h>

#include "cli/common/input.hpp"
#include "cli/common/outputs.hpp"
#include "cli/rewrite/rewrite.hpp"
#include "engine/base/errors.hpp"
#include "engine/base/number_format.hpp"
#include "engine/capture/writer.hpp"
#include "engine/input/outcome.hpp"
#include "engine/report/json.hpp"
#include "engine/report/terminal.hpp"
#include "engine/wire/editing/link_header.hpp"
#include "engine/wire/editing/samples.hpp"
#include "replay/os/waiting.hpp"

namespace rdmascope::cli {
namespace {

class Rewriter {
public:
    explicit Rewriter(const RewriteArguments& arguments)
        : mapper_{arguments.edits.mappings}, injector_{arguments.edits.faults}, writer_{arguments.output} {}

    void add(const Frame& original) {
        ++frames_;
        if (decode(original) || !rdma_samples_in(original).empty()) {
            ++packets_;
        } else {
            skipped_.add(original);
        }
        write_held_until(original.time);
        const auto frame = original.link != LinkType::other ? mapper_.apply(original) : std::nullopt;
        left_out_ += frame ? 0U : 1U;
        end_ = std::max(end_, original.time);
        if (!frame) return;
        last_kept_ = {.time = std::max(last_kept_.time, frame->time), .link = frame->link};
        for (auto& [delay, bytes] : injector_.apply(*frame)) {
            changed_ += std::ranges::equal(bytes, original.bytes) ? 0U : 1U;
            held_.emplace(frame->time + delay,
                          StoredFrame{frame->time + delay, frame->link, std::move(bytes), frame->cut_off});
        }
        write_held_until(original.time);
    }

    void finish(const RewriteArguments& arguments, const CaptureReader& reader) {
        const std::string name = display_name(arguments.input);
        if (reader.problem() && !reader.problem()->ends_mid_record && frames_ > 0)
            throw CaptureError{fmt::format("{} is damaged after frame {} ({}), so nothing is written", name, frames_,
                                           reader.problem()->cause)};
        if (packets_ == 0) throw CaptureError{why_no_rdma(name, reader, frames_, skipped_)};
        complain_of_unread(name, skipped_);
        if (const auto problem = describe_problem(name, reader, frames_)) complain(*problem);
        if (arguments.edits.mappings.anonymises) mark_the_end();
        write_held_until(Time::max());
        writer_.finish();
        complain_of_unused(mapper_);
        complain_of_unused(injector_);
        if (arguments.edits.mappings.keeps_payloads)
            complain("warning: the payloads are kept, and they may contain addresses too");
    }

    void print(Format format, FILE* report) const {
        Json edits = Json::array();
        for (const Fault& fault : injector_.faults()) {
            edits.push_back({{"edit", fault.text}, {"packets", fault.hits}});
            if (format == Format::text) fmt::print(report, "{}: {}\n", fault.text, counted(fault.hits, "packet"));
        }
        if (format == Format::json) {
            const Json all{{"schema", json_schema}, {"frames", frames_},     {"written", written_},
                           {"changed", changed_},   {"left_out", left_out_}, {"edits", edits}};
            fmt::print(report, "{}\n", all.dump());
            return;
        }
        fmt::print(report, "{} read; {} written, {} of them changed{}\n", counted(frames_, "frame"), written_, changed_,
                   left_out_ > 0 ? fmt::format("; {} without RDMA left out", left_out_) : "");
    }

private:
    /// Other traffic shows how long the capture went on, and so for how long a request got no response.
    void mark_the_end() {
        if (end_ > last_kept_.time)
            held_.emplace(end_, StoredFrame{end_, last_kept_.link, blank_frame(last_kept_.link)});
    }

    void write_held_until(Time time) {
        for (; !held_.empty() && held_.begin()->first <= time; ++written_)
            writer_.add(held_.extract(held_.begin()).mapped().view());
    }

    Mapper mapper_;
    Injector injector_;
    CaptureWriter writer_;
    std::multimap<Time, StoredFrame> held_;
    Frame last_kept_;  ///< without its bytes
    Time end_{};
    std::uint64_t frames_ = 0;
    SkippedFrames skipped_;
    std::uint64_t packets_ = 0;
    std::uint64_t written_ = 0;
    std::uint64_t changed_ = 0;
    std::uint64_t left_out_ = 0;
};

}  // namespace

Exit rewrite(const RewriteArguments& arguments) {
    if (arguments.lists_fields) {
        for (const NamedField& field : named_fields()) {
            if (field.is_number()) fmt::print("{:<44}{}\n", to_string(field), counted(field.layout.bits, "bit"));
        }
        return Exit::clean;
    }
    const Output& output = arguments.output;
    if (output.path.empty() || output.path == "-")
        throw InputError{"rewrite needs an input capture and an output file: rewrite IN OUT"};
    // With /dev/stdout as the output, the report makes way for the capture.
    FILE* const report = is_standard_output(output.path) ? stderr : stdout;
    if (report == stdout || is_same_file(arguments.input, output.path)) check_outputs({output}, {arguments.input});

    const auto reader = open_capture(arguments.input);
    auto batch = reader->next_batch();
    replay::catch_interrupts(replay::BlockedCalls::fail);
    Rewriter rewriter{arguments};
    for (; !batch.empty(); batch = reader->next_batch()) {
        replay::throw_if_interrupted();
        for (const Frame& frame : batch) rewriter.add(frame);
    }
    replay::throw_if_interrupted();
    rewriter.finish(arguments, *reader);
    rewriter.print(arguments.format, report);
    return Exit::clean;
}

}  // namespace rdmascope::cli
