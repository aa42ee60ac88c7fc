// Our own reader of pcap and pcapng, alone and against libwiretap.

#include <sys/mman.h>

#include "engine/capture/backends.hpp"
#include "engine/capture/plain_records.hpp"
#include "tests/fuzz/targets.hpp"

namespace rdmascope::fuzz {
namespace {

/// Returns how many frames it knew.
std::size_t parse_records(Bytes file) {
    using enum PlainRecords::Parsed::Kind;
    PlainRecords records;
    std::size_t frames = 0;
    for (Frame parsed; !file.empty();) {
        const auto [kind, size] = records.parse(file, parsed);
        if (kind != frame && kind != metadata) break;
        require(size > 0 && size <= file.size(), "a record lies beyond the file");
        if (kind == frame) {
            require(
                parsed.bytes.data() >= file.data() && parsed.bytes.data() + parsed.bytes.size() <= file.data() + size,
                "a frame lies beyond its record");
            ++frames;
        }
        file = file.subspan(size);
    }
    return frames;
}

/// All that a caller can see of a reader.
auto read_through(CaptureReader& reader) {
    std::vector<std::tuple<FrameNumber, Time, LinkType, ByteVector, std::size_t>> frames;
    for (auto batch = reader.next_batch(); !batch.empty(); batch = reader.next_batch()) {
        for (const Frame& it : batch) frames.emplace_back(it.number, it.time, it.link, to_vector(it.bytes), it.cut_off);
    }
    const ReadProblem problem = reader.problem().value_or(ReadProblem{});
    return std::tuple{frames, problem.ends_mid_record, problem.cause};
}

}  // namespace

void run_capture_file(Bytes input) {
    // A file with fewer is left to the library, which is not ours to fuzz.
    if (parse_records(input) < CaptureReader::batch_size) return;

    const Descriptor file{memfd_create("capture", MFD_CLOEXEC)};
    require(write(file.get(), input.data(), input.size()) == std::ssize(input), "cannot write the input");
    const std::string path = "/proc/self/fd/" + std::to_string(file.get());
    unless_refused([&] {
        require(read_through(*open_capture(path)) == read_through(*open_with_wiretap(path, path, Reading::once)),
                "it reads otherwise than libwiretap does");
    });
}

}  // namespace rdmascope::fuzz
