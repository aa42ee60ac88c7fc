#include "engine/capture/writer.hpp"

#include <fmt/core.h>

#include "engine/capture/descriptor.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

namespace fs = std::filesystem;

CaptureWriter::CaptureWriter(std::string path, FileFormat format) : path_{std::move(path)}, encoder_{format} {
    std::error_code error;
    const fs::file_status status = fs::status(path_, error);
    target_ = fs::is_regular_file(status) ? fs::canonical(path_) : fs::path{path_};
    // Renaming over a device or a pipe would replace it.
    if (!fs::exists(status) || fs::is_regular_file(status))
        draft_ = fmt::format("{}.{}.part", target_.string(), getpid());

    // Programs that we start must not inherit it.
    file_.reset(std::fopen((draft_.empty() ? target_ : draft_).c_str(), "wbe"));
    if (!file_) fail(last_system_error());
}

CaptureWriter::~CaptureWriter() {
    std::error_code ignored;
    if (!draft_.empty()) fs::remove(draft_, ignored);
}

void CaptureWriter::write(Bytes bytes) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail(last_system_error());
}

void CaptureWriter::add(const Frame& frame) {
    write(encoder_.encode(frame));
    is_empty_ = false;
}

void CaptureWriter::finish() {
    if (is_empty_) write(encoder_.announce(LinkType::ethernet));
    if (std::fflush(file_.get()) != 0) fail(last_system_error());
    std::error_code error;
    if (!draft_.empty()) fs::rename(draft_, target_, error);
    if (error) fail(error.message());
}

void CaptureWriter::fail(const std::string& cause) const {
    throw CaptureError{fmt::format("cannot write {}: {}", path_, cause)};
}

}  // namespace rdmascope
