#include "cli/common/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "engine/base/descriptor.hpp"
#include "engine/base/errors.hpp"
#include "engine/capture/text.hpp"
#include "replay/os/waiting.hpp"

namespace rdmascope::cli {
namespace {

constexpr std::size_t largest_text = std::size_t{64} << 20;

}  // namespace

std::string read_text_file(const std::string& path) {
    const Descriptor file{path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file) replay::fail_with_errno(path);
    std::string text;
    for (std::array<char, 1 << 16> block{};;) {
        const ssize_t size = read(file.get(), block.data(), block.size());
        if (size < 0) replay::fail_with_errno(path);
        if (size == 0) return decode_text(text);
        text.append(block.data(), static_cast<std::size_t>(size));
        if (text.size() > largest_text)
            throw InputError{fmt::format("{}: it is larger than {} MiB", path, largest_text >> 20)};
    }
}

}  // namespace rdmascope::cli
