#pragma once

#include <filesystem>
#include <string>

#include "engine/capture/descriptor.hpp"
#include "engine/capture/encoder.hpp"

namespace rdmascope {

/// What becomes of a file whose writing fails. Frames from a live link cannot be had again.
enum class Remains : std::uint8_t { nothing, whole_frames };

/// A regular file appears at finish(), or when a failure leaves its `Remains`; never with a part of a frame.
/// Throws CaptureError.
class CaptureWriter {
public:
    explicit CaptureWriter(std::string path, FileFormat format = FileFormat::pcap, Remains remains = Remains::nothing);
    CaptureWriter(const CaptureWriter&) = delete;
    CaptureWriter& operator=(const CaptureWriter&) = delete;
    ~CaptureWriter();

    void add(const Frame& frame);
    void add(Time time, Bytes ethernet) { add({.time = time, .bytes = ethernet}); }
    void finish();

    bool is_empty() const { return frames_written_ == 0 && pending_ends_.empty(); }

private:
    void flush();
    [[noreturn]] void give_up(std::size_t written);
    [[noreturn]] void fail(const std::string& cause) const;

    std::string path_;
    std::filesystem::path target_;
    std::filesystem::path draft_;  ///< empty if the target is written in place
    CaptureEncoder encoder_;
    Remains remains_;
    Descriptor file_;
    off_t size_ = 0;
    std::uint64_t frames_written_ = 0;
    ByteVector pending_;
    std::vector<std::size_t> pending_ends_;  ///< of each frame in that
};

}  // namespace rdmascope
