#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "engine/wire/frame.hpp"

struct pcap_dumper;

namespace rdmascope {

/// Writes Ethernet frames as a pcap with microsecond times. A regular file appears whole, at finish(), or not at all.
/// Throws CaptureError.
class CaptureWriter {
public:
    explicit CaptureWriter(std::string path);
    CaptureWriter(const CaptureWriter&) = delete;
    CaptureWriter& operator=(const CaptureWriter&) = delete;
    ~CaptureWriter();

    void add(Time time, Bytes frame);
    void finish();

    bool is_empty() const { return is_empty_; }

private:
    [[noreturn]] void fail(const std::string& cause) const;

    std::string path_;
    std::filesystem::path target_;
    std::filesystem::path draft_;  ///< empty if the target is written in place
    std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> file_;
    bool is_empty_ = true;
};

}  // namespace rdmascope
