#include "engine/capture/writer.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>

#include "engine/capture/descriptor.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

namespace fs = std::filesystem;

CaptureWriter::CaptureWriter(std::string path) : path_{std::move(path)}, file_{nullptr, pcap_dump_close} {
    constexpr int snapshot_length = 262144;
    std::error_code error;
    const fs::file_status status = fs::status(path_, error);
    target_ = fs::is_regular_file(status) ? fs::canonical(path_) : fs::path{path_};
    // Renaming over a device or a pipe would replace it.
    if (!fs::exists(status) || fs::is_regular_file(status))
        draft_ = fmt::format("{}.{}.part", target_.string(), getpid());

    const std::unique_ptr<pcap_t, decltype(&pcap_close)> format{pcap_open_dead(DLT_EN10MB, snapshot_length),
                                                                pcap_close};
    // Programs that we start must not inherit it.
    FILE* stream = std::fopen((draft_.empty() ? target_ : draft_).c_str(), "wbe");
    if (stream != nullptr) file_.reset(pcap_dump_fopen(format.get(), stream));
    if (!file_) fail(last_system_error());
}

CaptureWriter::~CaptureWriter() {
    std::error_code ignored;
    if (!draft_.empty()) fs::remove(draft_, ignored);
}

void CaptureWriter::add(Time time, Bytes frame) {
    const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(time).count();
    const auto size = static_cast<bpf_u_int32>(frame.size());
    const pcap_pkthdr header{.ts = {microseconds / 1'000'000, microseconds % 1'000'000}, .caplen = size, .len = size};
    pcap_dump(reinterpret_cast<u_char*>(file_.get()), &header, frame.data());
    if (ferror(pcap_dump_file(file_.get())) != 0) fail(last_system_error());
    is_empty_ = false;
}

void CaptureWriter::finish() {
    if (pcap_dump_flush(file_.get()) != 0 || ferror(pcap_dump_file(file_.get())) != 0) fail(last_system_error());
    std::error_code error;
    if (!draft_.empty()) fs::rename(draft_, target_, error);
    if (error) fail(error.message());
}

void CaptureWriter::fail(const std::string& cause) const {
    throw CaptureError{fmt::format("cannot write {}: {}", path_, cause)};
}

}  // namespace rdmascope
