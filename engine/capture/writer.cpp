#include "engine/capture/writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "engine/analysis/figures.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

namespace fs = std::filesystem;

CaptureWriter::CaptureWriter(std::string path, FileFormat format, Remains remains)
    : path_{std::move(path)}, encoder_{format}, remains_{remains} {
    std::error_code error;
    const fs::file_status status = fs::status(path_, error);
    target_ = fs::is_regular_file(status) ? fs::canonical(path_) : fs::path{path_};
    // Renaming over a device or a pipe would replace it.
    if (!fs::exists(status) || fs::is_regular_file(status))
        draft_ = fmt::format("{}.{}.part", target_.string(), getpid());

    // Programs that we start must not inherit it.
    file_ =
        Descriptor{open((draft_.empty() ? target_ : draft_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    if (!file_) fail(last_system_error());
}

CaptureWriter::~CaptureWriter() {
    std::error_code ignored;
    if (!draft_.empty()) fs::remove(draft_, ignored);
}

void CaptureWriter::add(const Frame& frame) {
    // A pipe's reader should not have to wait long.
    const std::size_t enough = draft_.empty() ? 4096 : 65536;
    append(pending_, encoder_.encode(frame));
    pending_ends_.push_back(pending_.size());
    if (pending_.size() >= enough) flush();
}

void CaptureWriter::flush() {
    for (std::size_t written = 0; written < pending_.size();) {
        const ssize_t size = write(file_.get(), &pending_[written], pending_.size() - written);
        if (size < 0) give_up(written);
        written += static_cast<std::size_t>(size);
    }
    size_ += std::ssize(pending_);
    frames_written_ += pending_ends_.size();
    pending_.clear();
    pending_ends_.clear();
}

/// `written` counts the pending bytes that have reached the file.
void CaptureWriter::give_up(std::size_t written) {
    const std::string cause = last_system_error();
    std::erase_if(pending_ends_, [&](std::size_t end) { return end > written; });
    const std::uint64_t whole = frames_written_ + pending_ends_.size();
    const off_t size = size_ + static_cast<off_t>(pending_ends_.empty() ? 0 : pending_ends_.back());
    const bool is_kept = remains_ == Remains::whole_frames && !draft_.empty() && whole > 0 &&
                         ftruncate(file_.get(), size) == 0 && rename(draft_.c_str(), target_.c_str()) == 0;
    fail(is_kept ? fmt::format("{}; it holds the first {}", cause, counted(whole, "frame")) : cause);
}

void CaptureWriter::finish() {
    if (is_empty()) append(pending_, encoder_.announce(LinkType::ethernet));
    flush();
    std::error_code error;
    if (!draft_.empty()) fs::rename(draft_, target_, error);
    if (error) fail(error.message());
}

void CaptureWriter::fail(const std::string& cause) const {
    throw CaptureError{fmt::format("cannot write {}: {}", path_, cause)};
}

}  // namespace rdmascope
