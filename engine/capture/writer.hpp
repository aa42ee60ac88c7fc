#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "engine/capture/encoder.hpp"

namespace rdmascope {

/// A regular file appears whole, at finish(), or not at all.
/// Throws CaptureError.
class CaptureWriter {
public:
    explicit CaptureWriter(std::string path, FileFormat format = FileFormat::pcap);
    CaptureWriter(const CaptureWriter&) = delete;
    CaptureWriter& operator=(const CaptureWriter&) = delete;
    ~CaptureWriter();

    void add(const Frame& frame);
    void add(Time time, Bytes ethernet) { add({.time = time, .bytes = ethernet}); }
    void finish();

    bool is_empty() const { return is_empty_; }

private:
    void write(Bytes bytes);
    [[noreturn]] void fail(const std::string& cause) const;

    std::string path_;
    std::filesystem::path target_;
    std::filesystem::path draft_;  ///< empty if the target is written in place
    CaptureEncoder encoder_;
    std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
    bool is_empty_ = true;
};

}  // namespace rdmascope
