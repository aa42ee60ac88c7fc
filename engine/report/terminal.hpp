// Colour, line wrapping and progress: all that depends on whether a person is watching.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>

namespace rdmascope {

enum class Colour : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

/// Coloured only if standard output is a terminal and NO_COLOR is unset.
std::string paint(std::string_view text, Colour colour);

/// Prints an indented paragraph. It is wrapped on a terminal, and stays one line for grep elsewhere. A label
/// stands in the indent of its first line.
void print_paragraph(std::string_view text, std::size_t indent, std::string_view label = {});

/// Writes a line to standard error, after the name of the program.
void complain(std::string_view message) noexcept;

/// The same for the exception that ends the program.
void complain_of_failure(const std::exception& error) noexcept;

/// Makes a closed standard stream, and a file size limit, errors of the write. Else the first file or socket that is
/// opened would get the report, or a signal would leave half a file behind. Makes both streams safe for users' text.
void guard_output();

/// Throws if standard output could not take everything.
void finish_output();

/// For a command that may have nothing to write for a long time, and so would not notice that its reader has left.
void throw_if_output_is_closed();

/// Appears on standard error, if that is a terminal, once a job has taken a moment.
class ProgressBar {
public:
    ProgressBar();
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar();

    bool is_due() const;
    void draw(std::optional<double> share, std::uint64_t count, std::string_view things = "frames");

private:
    bool enabled_;
    bool drawn_ = false;
    std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace rdmascope
