#include <fmt/format.h>

#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/rewrite.hpp"
#include "cli/terminal.hpp"
#include "engine/analysis/figures.hpp"
#include "engine/capture/outcome.hpp"
#include "engine/capture/writer.hpp"
#include "replay/live/waiting.hpp"

namespace rdmascope::cli {
namespace {

/// A capture that resolves nanoseconds shows it within its first frames.
FileFormat format_for(const std::string& path, std::span<const Frame> first_frames) {
    if (path.ends_with(".pcapng")) return FileFormat::pcapng;
    const bool is_fine = std::ranges::any_of(first_frames, [](const Frame& it) { return it.time.count() % 1000 != 0; });
    return is_fine ? FileFormat::pcap_in_nanoseconds : FileFormat::pcap;
}

class Rewriter {
public:
    Rewriter(const RewriteArguments& arguments, FileFormat format)
        : mapper_{arguments.edits.mappings}, injector_{arguments.edits.faults}, writer_{arguments.output, format} {}

    void add(const Frame& original) {
        ++frames_;
        if (decode(original)) {
            ++packets_;
        } else {
            skipped_.add(original);
        }
        write_held_until(original.time);
        const auto frame = original.link != LinkType::other ? mapper_.apply(original) : std::nullopt;
        left_out_ += frame ? 0U : 1U;
        if (!frame) return;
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
            throw CaptureError{fmt::format("{} is damaged behind frame {} ({}), so nothing is written", name, frames_,
                                           reader.problem()->cause)};
        if (packets_ == 0) throw CaptureError{why_no_rdma(name, reader, frames_, skipped_)};
        complain_of_unread(name, skipped_);
        if (const auto problem = describe_problem(name, reader, frames_)) complain(*problem);
        write_held_until(Time::max());
        writer_.finish();
        complain_of_unused(mapper_);
        complain_of_unused(injector_);
        if (arguments.edits.mappings.anonymises && !arguments.edits.mappings.blanks_payloads)
            complain("payloads may hold addresses too; --blank-payloads removes them");
    }

    void print(Format format) const {
        Json edits = Json::array();
        for (const Fault& fault : injector_.faults()) {
            edits.push_back({{"edit", fault.text}, {"packets", fault.hits}});
            if (format == Format::text) fmt::print("{}: {}\n", fault.text, counted(fault.hits, "packet"));
        }
        if (format == Format::json) {
            const Json all{{"schema", json_schema}, {"frames", frames_},     {"written", written_},
                           {"changed", changed_},   {"left_out", left_out_}, {"edits", edits}};
            fmt::print("{}\n", all.dump());
            return;
        }
        fmt::print("{} read; {} written, {} of them changed{}\n", counted(frames_, "frame"), written_, changed_,
                   left_out_ > 0 ? fmt::format("; {} without RDMA left out", left_out_) : "");
    }

private:
    void write_held_until(Time time) {
        for (; !held_.empty() && held_.begin()->first <= time; ++written_)
            writer_.add(held_.extract(held_.begin()).mapped().view());
    }

    Mapper mapper_;
    Injector injector_;
    CaptureWriter writer_;
    std::multimap<Time, StoredFrame> held_;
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
        for (const NamedField& field : named_fields())
            fmt::print("{:<44}{}\n", to_string(field), counted(field.bits, "bit"));
        return Exit::clean;
    }
    if (arguments.output.empty() || arguments.output == "-")
        throw std::runtime_error{"name a capture, and a file to write: rewrite IN OUT"};
    if (is_same_file(arguments.input, arguments.output))
        throw std::runtime_error{arguments.output + " would overwrite the input"};

    const auto reader = open_capture(arguments.input);
    auto batch = reader->next_batch();
    replay::catch_interrupts(replay::BlockedCalls::fail);
    Rewriter rewriter{arguments, format_for(arguments.output, batch)};
    for (; !batch.empty(); batch = reader->next_batch()) {
        replay::throw_if_interrupted();
        for (const Frame& frame : batch) rewriter.add(frame);
    }
    replay::throw_if_interrupted();
    rewriter.finish(arguments, *reader);
    rewriter.print(arguments.format);
    return Exit::clean;
}

}  // namespace rdmascope::cli
