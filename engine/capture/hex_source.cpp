#include "engine/capture/hex_source.hpp"

#include <fmt/format.h>

#include <charconv>

#include "engine/capture/reader.hpp"

namespace rdmascope {
namespace {

constexpr std::string_view name_characters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";

bool holds_text(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// The size of an array's elements, from a type such as uint32_t or __be16.
std::size_t element_size_in(std::string_view declaration) {
    for (const std::size_t size : {2U, 4U, 8U}) {
        for (const std::string_view type : {"int{}_t ", "u{} ", "be{} "}) {
            if (holds_text(declaration, fmt::format(fmt::runtime(type), 8 * size))) return size;
        }
    }
    return 1;
}

class SourceScanner {
public:
    explicit SourceScanner(std::string_view source) : rest_{source}, has_escapes_{holds_text(source, "\\x")} {}

    std::string scan() && {
        drop_declaration();
        while (!rest_.empty()) step();
        return std::move(hex_);
    }

private:
    std::string_view take(std::size_t size) {
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    void end_line() {
        hex_ += '\n';
        ++line_;
    }

    void step() {
        const char next = rest_.front();
        if (next == '#' || rest_.starts_with("//")) {
            take(rest_.find('\n'));
        } else if (rest_.starts_with("/*")) {
            drop_comment();
        } else if (has_escapes_ && (rest_.starts_with("b'") || rest_.starts_with("b\""))) {
            take(1);
            read_string();
        } else if (has_escapes_ && (next == '"' || next == '\'')) {
            read_string();
        } else if (name_characters.find(next) != std::string_view::npos) {
            read_word();
        } else if (next == '\n') {
            take(1);
            end_line();
            drop_declaration();
        } else {
            if (next == '{' || next == '[') ++depth_;
            if ((next == '}' || next == ']') && depth_ > 0 && --depth_ == 0) element_size_ = 0;
            hex_ += take(1);
        }
    }

    void drop_comment() {
        const std::size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) fail_in_hex(line_, "this comment does not end");
        hex_ += ' ';
        for (const char c : take(end + 2)) {
            if (c == '\n') end_line();
        }
        if (depth_ == 0) drop_declaration();
    }

    /// All of a line up to its equals sign. A declaration of one plain number, such as xxd -i's length, goes whole.
    void drop_declaration() {
        const std::size_t equals = rest_.find_first_of("=\n\"'#/");
        if (equals == std::string_view::npos || rest_[equals] != '=') return;
        const std::string_view declaration = take(equals + 1);
        element_size_ = element_size_in(declaration);
        const std::size_t end = rest_.find_first_not_of(" 0123456789");
        const bool is_length = holds_text(declaration, "int ") || holds_text(declaration, "size_t ");
        if (is_length && end != std::string_view::npos && rest_[end] == ';') take(end + 1);
    }

    void read_word() {
        const std::size_t size = std::min(rest_.size(), rest_.find_first_not_of(name_characters));
        const std::string_view word = rest_.substr(0, size);
        const std::string_view after = rest_.substr(size);
        const bool is_name = word.find_first_not_of("0123456789abcdefABCDEFxXhH_") != std::string_view::npos;
        if (is_name && (after.starts_with('(') || after.starts_with('.'))) {
            take(size + 1);
            if (word == "bytes" || word == "bytearray") element_size_ = 1;
        } else if (word == "b" && (after.starts_with('\'') || after.starts_with('"'))) {
            take(size);
        } else if (after.starts_with("'h") || after.starts_with("'H")) {
            hex_ += take(rest_.find_first_not_of(name_characters, size + 1));
        } else if (depth_ > 0 && element_size_ > 0 && !hex_.ends_with('\'') && !hex_.ends_with('"')) {
            read_element(take(size));
        } else {
            hex_ += take(size);
        }
    }

    /// In an array, a number without 0x is decimal.
    void read_element(std::string_view word) {
        std::string_view digits = word.substr(0, word.find_last_not_of("uUlL") + 1);
        const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
        if (is_hex) digits.remove_prefix(2);
        std::uint64_t value = 0;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, is_hex ? 16 : 10);
        const bool is_ambiguous = !is_hex && digits.size() > 1 && digits.front() == '0';
        if (error != std::errc{} || end != digits.end() || is_ambiguous)
            fail_in_hex(line_,
                        fmt::format("'{}' is not an element of an array; write hex with 0x", word.substr(0, 40)));
        if (!is_hex && element_size_ == 1 && value > UINT8_MAX)
            fail_in_hex(line_, fmt::format("{} does not fit in a byte", value));
        hex_ += fmt::format("{:0{}x}", value, std::max(2 * element_size_, is_hex ? digits.size() : 0));
    }

    /// A terminal may have wrapped it anywhere, even inside an escape.
    char take_from_string() {
        while (rest_.starts_with('\n')) {
            take(1);
            end_line();
        }
        if (rest_.empty()) fail_in_hex(string_line_, "this string does not end");
        return take(1).front();
    }

    void read_string() {
        string_line_ = line_;
        const char quote = take(1).front();
        hex_ += ' ';
        for (char c = take_from_string(); c != quote; c = take_from_string()) {
            if (c == '\\' && rest_.starts_with("\n\\")) continue;
            hex_ += fmt::format("{:02x}", c == '\\' ? read_escape() : static_cast<Byte>(c));
        }
        hex_ += ' ';
    }

    Byte read_escape() {
        constexpr std::string_view letters = "\\'\"?abfnrtv";
        constexpr std::string_view meanings = "\\'\"?\a\b\f\n\r\t\v";
        const char kind = take_from_string();
        if (const std::size_t at = letters.find(kind); at != std::string_view::npos)
            return static_cast<Byte>(meanings[at]);
        std::string digits{kind};
        if (kind == 'x') {
            digits = {take_from_string(), take_from_string()};
        } else {
            digits += take(rest_.substr(0, 2).find_first_not_of("01234567") == std::string_view::npos
                               ? 2
                               : rest_.find_first_not_of("01234567"));
        }
        Byte value = 0;
        const std::string_view text = digits;
        const auto [end, error] = std::from_chars(text.begin(), text.end(), value, kind == 'x' ? 16 : 8);
        if (error != std::errc{} || end != text.end())
            fail_in_hex(line_, fmt::format("'\\{}{}' is not an escape for a byte", kind == 'x' ? "x" : "", digits));
        return value;
    }

    std::string_view rest_;
    bool has_escapes_;  ///< without any, a string holds hex digits, as for bytes.fromhex()
    std::string hex_;
    std::size_t line_ = 1;
    std::size_t string_line_ = 0;
    std::size_t depth_ = 0;         ///< of braces and brackets
    std::size_t element_size_ = 0;  ///< 0 outside a declaration
};

}  // namespace

std::string hex_in_source(std::string_view source) {
    return SourceScanner{source}.scan();
}

void fail_in_hex(std::size_t line, std::string_view cause) {
    throw CaptureError{fmt::format("line {} of the hex: {}", line, cause)};
}

}  // namespace rdmascope
