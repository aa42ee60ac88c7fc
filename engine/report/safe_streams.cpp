#include "engine/report/safe_streams.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <utility>

#include "engine/capture/text.hpp"

namespace rdmascope {
namespace {

/// It stands before each of our own control characters. It is random, so that no input can hold it, and not ASCII, so
/// that a SafeStream never takes a part of it for finished text.
std::string_view control_mark() {
    static const auto mark = [] {
        std::array<char, 10> bytes{};
        std::random_device random;
        std::ranges::generate(bytes, [&] { return static_cast<char>(random() | 0x80); });
        return bytes;
    }();
    return {mark.data(), mark.size()};
}

/// printable(), but for our own control characters.
std::string for_terminal(std::string_view text) {
    const std::string_view mark = control_mark();
    std::string shown;
    for (std::size_t at = 0; (at = text.find(mark)) != std::string_view::npos && at + mark.size() < text.size();) {
        shown += printable(text.substr(0, at));
        shown += text[at + mark.size()];
        text.remove_prefix(at + mark.size() + 1);
    }
    return shown + printable(text);
}

class SafeStream {
public:
    explicit SafeStream(int descriptor) : descriptor_{descriptor} {}

    /// The stream must outlive the file.
    FILE* as_file(int buffering) {
        const auto write = [](void* self, const char* bytes, std::size_t size) noexcept -> ssize_t {
            try {
                return static_cast<SafeStream*>(self)->add({bytes, size}) ? static_cast<ssize_t>(size) : 0;
            } catch (const std::bad_alloc&) {
                return 0;
            }
        };
        FILE* const file = fopencookie(this, "w", {.write = write});
        if (file == nullptr) throw std::bad_alloc{};
        static_cast<void>(std::setvbuf(file, nullptr, buffering, 0));
        return file;
    }

    void finish() { write_all(for_terminal(std::exchange(unfinished_, {}))); }

private:
    bool add(std::string_view text) {
        // This needs no memory, so it can report that there is none.
        if (unfinished_.empty() && std::ranges::all_of(text, is_plain_ascii)) return write_all(text);
        // A buffer may end within a character or a mark, so what follows the last ASCII byte waits for more.
        const auto last_ascii = std::find_if(text.rbegin(), text.rend(), is_plain_ascii);
        const auto finished = static_cast<std::size_t>(text.rend() - last_ascii);
        std::string ready;
        if (finished > 0) ready = std::exchange(unfinished_, {}).append(text.substr(0, finished));
        unfinished_ += text.substr(finished);
        return write_all(for_terminal(ready));
    }

    bool write_all(std::string_view text) const {
        while (!text.empty()) {
            const ssize_t written = ::write(descriptor_, text.data(), text.size());
            if (written < 0) return false;
            text.remove_prefix(static_cast<std::size_t>(written));
        }
        return true;
    }

    int descriptor_;
    std::string unfinished_;
};

}  // namespace

void make_streams_safe() {
    // Never destroyed, since the C library flushes its files after every destructor has run.
    static auto& output = *new SafeStream{STDOUT_FILENO};
    static auto& errors = *new SafeStream{STDERR_FILENO};
    stdout = output.as_file(isatty(STDOUT_FILENO) != 0 ? _IOLBF : _IOFBF);
    stderr = errors.as_file(_IONBF);
    static_cast<void>(std::atexit([] {
        static_cast<void>(std::fflush(stdout));
        output.finish();
        errors.finish();
    }));
}

std::string own_control(char control) {
    return std::string{control_mark()} + control;
}

}  // namespace rdmascope
