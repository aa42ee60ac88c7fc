#include "engine/report/terminal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "engine/report/safe_streams.hpp"

namespace rdmascope {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds draw_interval{150};
constexpr char escape = '\x1b';

std::string_view environment(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool is_capable_terminal(int fd) {
    return isatty(fd) != 0 && environment("TERM") != "dumb";
}

std::size_t line_width() {
    constexpr std::size_t widest_readable = 110;
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return SIZE_MAX;
    return std::clamp<std::size_t>(size.ws_col, 40, widest_readable);
}

/// Replaces the line that the cursor is on.
void redraw_line(std::string_view text) {
    static_cast<void>(
        std::fputs(fmt::format("{}{}{}[K", own_control('\r'), text, own_control(escape)).c_str(), stderr));
}

}  // namespace

std::string paint(std::string_view text, Colour colour) {
    static const bool enabled = is_capable_terminal(STDOUT_FILENO) && environment("NO_COLOR").empty();
    return enabled ? fmt::format("{0}[{1}m{2}{0}[0m", own_control(escape), static_cast<int>(colour), text)
                   : std::string{text};
}

void print_paragraph(std::string_view text, std::size_t indent, std::string_view label) {
    static const std::size_t width = line_width();
    while (!text.empty()) {
        const std::size_t room = width - indent;
        const std::string_view line = text.substr(0, text.size() <= room ? text.size() : text.rfind(' ', room));
        const std::string margin = fmt::format("{:<{}}", label.empty() ? "" : fmt::format("    {}", label), indent);
        fmt::print("{}{}\n", label.empty() ? margin : paint(margin, Colour::dim), line);
        label = {};
        text.remove_prefix(std::min(text.size(), line.size() + 1));
    }
}

void complain(std::string_view message) noexcept {
    static_cast<void>(std::fflush(stdout));
    static_cast<void>(std::fprintf(stderr, "rdmascope: %.*s\n", static_cast<int>(message.size()), message.data()));
}

void complain_of_failure(const std::exception& error) noexcept {
    if (typeid(error) == typeid(std::bad_alloc)) return complain("out of memory");
    // {fmt} does not say which file it could not write to.
    const auto* const failure = dynamic_cast<const std::system_error*>(&error);
    if (failure == nullptr || std::ferror(stdout) == 0) return complain(error.what());
    static_cast<void>(std::fprintf(stderr, "rdmascope: cannot write to standard output: %s\n",
                                   std::strerror(failure->code().value())));
}

void guard_output() {
    // Each takes the lowest free number, and cannot be written to.
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
    }
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    make_streams_safe();
}

void finish_output() {
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
        throw std::system_error{errno, std::generic_category(), "cannot write to standard output"};
    }
}

void throw_if_output_is_closed() {
    pollfd output{.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) > 0)
        throw std::system_error{EPIPE, std::generic_category(), "cannot write to standard output"};
}

ProgressBar::ProgressBar() : enabled_{is_capable_terminal(STDERR_FILENO)}, next_draw_{Clock::now() + draw_interval} {}

ProgressBar::~ProgressBar() {
    if (drawn_) redraw_line("");
}

bool ProgressBar::is_due() const {
    return enabled_ && Clock::now() >= next_draw_;
}

void ProgressBar::draw(std::optional<double> share, std::uint64_t count, std::string_view things) {
    constexpr std::size_t width = 30;
    std::string bar;
    if (share) {
        const double done = std::clamp(*share, 0.0, 1.0);
        bar = fmt::format("[{:.<{}}] {:3.0f}%  ", std::string(static_cast<std::size_t>(done * width), '#'), width,
                          done * 100);
    }
    redraw_line(fmt::format("{}{} {}", bar, count, things));
    drawn_ = true;
    next_draw_ = Clock::now() + draw_interval;
}

}  // namespace rdmascope
