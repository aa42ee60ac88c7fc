#pragma once

#include "engine/capture/encoder.hpp"
#include "engine/capture/output_file.hpp"

namespace rdmascope {

/// What the end of a capture's name asks for, in any letter case. A name that asks for nothing gets a pcap.
struct CaptureName {
    /// Throws OutputError for a format or a compression that we do not write.
    explicit CaptureName(const std::string& path);

    bool is_pcap = false;  ///< the name says so
    bool is_pcapng = false;
    bool is_gzipped = false;
};

/// What becomes of a file whose writing fails. Frames from a live link cannot be had again.
enum class Remains : std::uint8_t { nothing, whole_frames };

struct WriterOptions {
    Remains remains = Remains::nothing;
    bool rounds_pcap_times = false;  ///< to microseconds, for frames that we have timed ourselves
    std::uint32_t snapshot_length = usual_snapshot_length;
};

/// Writes the format that the file's name asks for. A pcap has microseconds unless a frame needs nanoseconds.
/// A regular file appears at finish(), or when a failure leaves its `Remains`; never with a part of a frame.
/// Throws OutputError.
class CaptureWriter {
public:
    explicit CaptureWriter(const Output& output, const WriterOptions& options = {});

    void add(const Frame& frame);
    void add(Time time, Bytes ethernet) { add({.time = time, .bytes = ethernet}); }
    void finish();

    bool is_empty() const { return frames_written_ == 0 && pending_ends_.empty(); }

private:
    FileFormat first_format() const;
    void switch_to_nanoseconds();
    void flush();
    std::uint64_t keep_whole_frames();

    CaptureName name_;
    WriterOptions options_;
    OutputFile file_;
    CaptureEncoder encoder_;
    std::size_t size_ = 0;
    std::uint64_t frames_written_ = 0;
    ByteVector pending_;
    std::vector<std::size_t> pending_ends_;  ///< where each pending frame ends
};

}  // namespace rdmascope
