#include "engine/capture/hex_text.hpp"

#include <fmt/format.h>

#include <charconv>
#include <string>

#include "engine/capture/hex_source.hpp"
#include "engine/capture/reader.hpp"
#include "engine/capture/text.hpp"

namespace rdmascope {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view blanks = " \t";
constexpr std::string_view hex_digits = "0123456789abcdefABCDEF";

struct Line {
    std::size_t number = 0;
    std::string_view text;
};

using Block = std::vector<Line>;

[[noreturn]] void fail(const Line& line, const std::string& cause) {
    fail_in_hex(line.number, cause);
}

Words split(std::string_view text, std::string_view separators) {
    Words words;
    for (auto at = text.find_first_not_of(separators); at != std::string_view::npos;
         at = text.find_first_not_of(separators, at)) {
        words.push_back(text.substr(at, text.find_first_of(separators, at) - at));
        at += words.back().size();
    }
    return words;
}

bool is_hex(std::string_view word) {
    return !word.empty() && word.find_first_not_of(hex_digits) == std::string_view::npos;
}

std::optional<std::size_t> number_in(std::string_view digits, int base) {
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    return error == std::errc{} && end == digits.end() ? std::optional{value} : std::nullopt;
}

void append_digits(ByteVector& bytes, std::string_view digits) {
    for (; !digits.empty(); digits.remove_prefix(2))
        bytes.push_back(static_cast<Byte>(number_in(digits.substr(0, 2), 16).value_or(0)));
}

/// With one kind of line end, and spaces for the no-break spaces that web pages have.
std::string plain_text(std::string_view bytes) {
    constexpr std::string_view no_break_space = "\u00A0";
    std::string plain;
    for (const char c : decode_text(bytes)) {
        if (c == '\n' && plain.ends_with('\r')) plain.pop_back();
        plain += c;
        if (plain.ends_with(no_break_space)) plain.replace(plain.size() - no_break_space.size(), plain.size(), " ");
    }
    std::ranges::replace(plain, '\r', '\n');
    return plain;
}

/// A simulator's log often has a terminal's colour codes.
std::string without_colours(std::string_view text) {
    constexpr std::string_view introducer = "\x1B[";
    std::string plain;
    for (std::size_t at = text.find(introducer); at != std::string_view::npos; at = text.find(introducer)) {
        plain += text.substr(0, at);
        const std::size_t last = text.find_first_not_of("0123456789;", at + introducer.size());
        text.remove_prefix(last != std::string_view::npos ? last + 1 : text.size());
    }
    return plain += text;
}

std::optional<std::size_t> offset_of(const Line& line) {
    std::string_view word = split(line.text, blanks).front();
    if (word.ends_with(':')) word.remove_suffix(1);
    if (word.starts_with("0x")) word.remove_prefix(2);
    return word.size() >= 4 && word.size() <= 8 ? number_in(word, 16) : std::nullopt;
}

/// Tells an offset of 0 from data that starts with zeros: it has a colon, or single bytes after it.
bool starts_dump(const Line& line) {
    const Words words = split(line.text, blanks);
    return offset_of(line) == 0U && words.size() > 1 && (words[0].ends_with(':') || words[1].size() == 2);
}

std::vector<Block> split_blocks(std::string_view text) {
    std::vector<Block> blocks{1};
    for (std::size_t number = 1; !text.empty(); ++number) {
        const Line line{number, text.substr(0, text.find('\n'))};
        text.remove_prefix(std::min(text.size(), line.text.size() + 1));
        const Words words = split(line.text, blanks);
        const bool is_blank = words.empty();
        if (!is_blank && (words[0].starts_with('#') || words[0].starts_with("//"))) continue;
        const bool in_dump = !blocks.back().empty() && starts_dump(blocks.back().front());
        if (is_blank ? !in_dump : starts_dump(line)) blocks.emplace_back();
        if (!is_blank) blocks.back().push_back(line);
    }
    std::erase_if(blocks, [](const Block& block) { return block.empty(); });
    return blocks;
}

/// The bytes of a dump line, up to its column of characters. That column may itself look like hex, so a
/// line ends where the next one's offset says, or else at the first wide gap that is not its middle one.
void append_dump_line(ByteVector& bytes, const Line& line, std::optional<std::size_t> next_offset) {
    constexpr std::size_t half_line = 8;
    const std::size_t start = bytes.size();
    const Words words = split(line.text, blanks);
    for (std::size_t i = 1; i < words.size() && bytes.size() != next_offset; ++i) {
        const std::ptrdiff_t gap = words[i].begin() - words[i - 1].end();
        const bool is_middle = gap == 2 && bytes.size() - start == half_line;
        if (!next_offset && i > 1 && gap > 1 && !is_middle) break;
        if (!is_hex(words[i]) || words[i].size() % 2 != 0) {
            if (i > 1 && gap > 1) break;
            fail(line, fmt::format("'{}' is not a whole number of hex bytes", words[i].substr(0, 40)));
        }
        append_digits(bytes, words[i]);
    }
}

/// Beside a dump, a line without an offset is taken for a title, such as tcpdump's summary. It must not be data.
void pass_over(const Line& title) {
    constexpr std::size_t min_digits = 8;
    const Words words = split(title.text, blanks);
    if (std::ranges::all_of(words, is_hex) && (words.size() > 1 || words.front().size() >= min_digits))
        fail(title, "it has no offset, but other lines have one; paste all packets in one format");
}

ByteVector read_dump(const Block& block) {
    Block lines;
    for (const Line& line : block) {
        if (offset_of(line) || line.text == "*") {
            lines.push_back(line);
        } else {
            pass_over(line);
        }
    }
    ByteVector bytes;
    for (std::size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].text == "*") fail(lines[i], "'*' stands for lines that were left out; dump with -v");
        if (offset_of(lines[i]) != bytes.size())
            fail(lines[i], fmt::format("its offset should be {:#x}; a line is missing or cut", bytes.size()));
        append_dump_line(bytes, lines[i], i + 1 < lines.size() ? offset_of(lines[i + 1]) : std::nullopt);
    }
    return bytes;
}

/// The hex digits of one word, which may be a literal such as 0x4, \x04 or 16'h00_04.
std::string digits_of(std::string_view word, const Line& line) {
    const std::string_view whole = word;
    std::size_t min_digits = 0;
    if (const auto quote = std::min(word.find("'h"), word.find("'H")); quote != std::string_view::npos) {
        constexpr std::size_t max_bits = 1 << 20;
        min_digits = std::min(max_bits, number_in(word.substr(0, quote), 10).value_or(0)) / 4;
        word.remove_prefix(quote + 2);
    } else if (word.starts_with("0x") || word.starts_with("0X") || word.starts_with('x')) {
        min_digits = 2;
        word.remove_prefix(word.starts_with('x') ? 1 : 2);
    }
    std::string digits{word};
    std::erase_if(digits, [](char c) { return c == '_' || c == '\''; });
    if (!digits.empty() && !is_hex(digits)) fail(line, fmt::format("'{}' is not hex", whole.substr(0, 40)));
    digits.insert(0, min_digits - std::min(min_digits, digits.size()), '0');
    return digits;
}

/// A simulator prints the unused lanes of a packet's last bus word as x. In a reversed word they come first.
std::string without_unused_lanes(std::string_view word) {
    std::string rest{word};
    if (const std::size_t at = std::min(rest.find("xx"), rest.find("XX")); at != std::string::npos)
        rest.erase(at, rest.find_first_not_of("xX_", at) - at);
    return rest;
}

HexBytes read_plain(const Block& block, bool is_reversed) {
    HexBytes run;
    std::string digits;
    for (const Line& line : block) {
        if (digits.size() % 2 == 0) run.lines.push_back({digits.size() / 2, line.number});
        const Words words = split(line.text, " \t,;:-.+\\\"{}[]()");
        for (const std::string_view word : words) {
            if (word.starts_with('@')) continue;  // an address for $readmemh
            const std::string more = digits_of(is_reversed ? without_unused_lanes(word) : std::string{word}, line);
            // One unbroken string may be wrapped anywhere.
            if (more.size() % 2 != 0 && words.size() > 1)
                fail(line, fmt::format("'{}' has an odd number of hex digits", word.substr(0, 40)));
            digits += more;
        }
    }
    if (digits.size() % 2 != 0) fail(block.back(), "the packet has an odd number of hex digits");
    append_digits(run.bytes, digits);
    return run;
}

/// Each line begins a word, unless all lines are shorter than one. The last word of a line may be short.
void reverse_words(HexBytes& run, std::size_t word_size) {
    std::vector<MutableBytes> lines;
    for (std::size_t i = 0; i < run.lines.size(); ++i) {
        const std::size_t end = i + 1 < run.lines.size() ? run.lines[i + 1].offset : run.bytes.size();
        lines.push_back(MutableBytes{run.bytes}.first(end).subspan(run.lines[i].offset));
    }
    if (std::ranges::all_of(lines, [&](MutableBytes line) { return line.size() < word_size; })) lines = {run.bytes};
    for (const MutableBytes line : lines) {
        for (std::size_t at = 0; at < line.size(); at += word_size)
            std::ranges::reverse(line.subspan(at, std::min(word_size, line.size() - at)));
    }
}

}  // namespace

std::vector<HexBytes> read_hex_text(std::string_view text, std::size_t reversed_word_size) {
    const std::string plain = without_colours(plain_text(text));
    std::vector<HexBytes> runs;
    const auto is_dump = [](const Block& block) { return starts_dump(block.front()); };
    if (const std::vector<Block> blocks = split_blocks(plain); std::ranges::any_of(blocks, is_dump)) {
        for (const Block& block : blocks) {
            if (is_dump(block)) {
                runs.push_back({read_dump(block), {{0, block.front().number}}});
                reverse_words(runs.back(), reversed_word_size);
            } else {
                std::ranges::for_each(block, pass_over);
            }
        }
    } else {
        // A blank line may stand inside a packet, so all blocks make one run.
        HexBytes& whole = runs.emplace_back();
        const std::string hex = hex_in_source(plain);
        for (const Block& block : split_blocks(hex)) {
            HexBytes run = read_plain(block, reversed_word_size > 1);
            reverse_words(run, reversed_word_size);
            for (const auto& [offset, line] : run.lines) whole.lines.push_back({whole.bytes.size() + offset, line});
            append(whole.bytes, run.bytes);
        }
    }
    if (runs.front().bytes.empty()) throw CaptureError{"the input holds no hex"};
    return runs;
}

}  // namespace rdmascope
