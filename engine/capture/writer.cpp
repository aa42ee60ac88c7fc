#include "engine/capture/writer.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>

#include <filesystem>

#include "engine/capture/descriptor.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

/// Returns the cause of a failure, or nothing.
std::optional<std::string> dump(const fs::path& path, std::span<const TimedFrame> frames) {
    constexpr int snapshot_length = 262144;
    const std::unique_ptr<pcap_t, decltype(&pcap_close)> format{pcap_open_dead(DLT_EN10MB, snapshot_length),
                                                                pcap_close};
    const std::unique_ptr<pcap_dumper_t, decltype(&pcap_dump_close)> file{pcap_dump_open(format.get(), path.c_str()),
                                                                          pcap_dump_close};
    if (!file) return last_system_error();

    for (const TimedFrame& frame : frames) {
        const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(frame.time).count();
        const auto size = static_cast<bpf_u_int32>(frame.bytes.size());
        const pcap_pkthdr header{
            .ts = {microseconds / 1'000'000, microseconds % 1'000'000}, .caplen = size, .len = size};
        pcap_dump(reinterpret_cast<u_char*>(file.get()), &header, frame.bytes.data());
    }
    if (pcap_dump_flush(file.get()) != 0 || ferror(pcap_dump_file(file.get())) != 0) return last_system_error();
    return std::nullopt;
}

std::optional<std::string> dump_and_rename(const fs::path& target, std::span<const TimedFrame> frames) {
    const fs::path draft = fmt::format("{}.{}.part", target.string(), getpid());
    auto failure = dump(draft, frames);
    std::error_code error;
    if (!failure) fs::rename(draft, target, error);
    if (error) failure = error.message();
    fs::remove(draft, error);
    return failure;
}

}  // namespace

void write_capture(const std::string& path, std::span<const TimedFrame> frames) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    // Renaming over a device, a pipe or a symbolic link would replace it.
    const bool is_special = fs::exists(status) && !fs::is_regular_file(status);
    const fs::path target = fs::is_regular_file(status) ? fs::canonical(path) : fs::path{path};
    const auto failure = is_special ? dump(target, frames) : dump_and_rename(target, frames);
    if (failure) throw CaptureError{fmt::format("cannot write {}: {}", path, *failure)};
}

}  // namespace rdmascope
