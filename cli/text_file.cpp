#include "cli/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "engine/capture/descriptor.hpp"
#include "replay/live/waiting.hpp"

namespace rdmascope::cli {
namespace {

constexpr std::size_t largest_text = std::size_t{64} << 20;

bool write_whole(const std::string& path, std::string_view text) {
    constexpr mode_t by_umask = 0666;
    const Descriptor file{open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, by_umask)};
    for (ssize_t written = 0; file && !text.empty(); text.remove_prefix(static_cast<std::size_t>(written))) {
        written = write(file.get(), text.data(), text.size());
        if (written < 0) return false;
    }
    return static_cast<bool>(file);
}

}  // namespace

std::string read_text_file(const std::string& path) {
    const Descriptor file{path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file) replay::fail_with_errno(path);
    std::string text;
    for (std::array<char, 1 << 16> block{};;) {
        const ssize_t size = read(file.get(), block.data(), block.size());
        if (size < 0) replay::fail_with_errno(path);
        if (size == 0) return text;
        text.append(block.data(), static_cast<std::size_t>(size));
        if (text.size() > largest_text)
            throw std::runtime_error{fmt::format("{}: it is larger than {} MiB", path, largest_text >> 20)};
    }
}

void write_text_file(const std::string& path, std::string_view text) {
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(path, ignored);
    const bool goes_in_place = exists(status) && !is_regular_file(status);
    const std::string draft = goes_in_place ? path : fmt::format("{}.{}.part", path, getpid());
    if (write_whole(draft, text) && (goes_in_place || rename(draft.c_str(), path.c_str()) == 0)) return;
    const int cause = errno;
    if (!goes_in_place) unlink(draft.c_str());
    errno = cause;
    replay::fail_with_errno("cannot write " + path);
}

void check_writable(const std::string& path) {
    const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
    std::error_code ignored;
    errno = EISDIR;
    if (std::filesystem::is_directory(path, ignored) ||
        (access(path.c_str(), W_OK) != 0 && access(folder.c_str(), W_OK) != 0))
        replay::fail_with_errno("cannot write " + path);
}

}  // namespace rdmascope::cli
