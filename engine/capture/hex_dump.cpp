#include "engine/capture/hex_dump.hpp"

#include <fmt/format.h>

#include <charconv>
#include <string>

#include "engine/capture/reader.hpp"
#include "engine/wire/packet.hpp"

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
    throw CaptureError{fmt::format("line {} of the hex: {}", line.number, cause)};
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

/// Drops what editors add: a byte order mark, the zero bytes of UTF-16, carriage returns, no-break spaces.
std::string plain_text(std::string_view text) {
    std::string plain;
    for (const std::string_view mark : {"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"}) {
        if (text.starts_with(mark)) text.remove_prefix(mark.size());
    }
    for (const char c : text) {
        if (c == '\n' && plain.ends_with('\r')) plain.pop_back();
        if (c == '\xA0' && plain.ends_with('\xC2')) plain.pop_back();
        if (c != '\0') plain += c == '\xA0' ? ' ' : c;
    }
    std::ranges::replace(plain, '\r', '\n');
    return plain;
}

std::optional<std::size_t> offset_of(const Line& line) {
    std::string_view word = split(line.text, blanks).front();
    if (word.ends_with(':')) word.remove_suffix(1);
    if (word.starts_with("0x")) word.remove_prefix(2);
    return word.size() >= 4 && word.size() <= 8 ? number_in(word, 16) : std::nullopt;
}

/// Tells an offset of 0 from data that starts with zeros: it has a colon, or single bytes behind it.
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

/// Lines without an offset, such as tcpdump's summaries, are passed over.
ByteVector read_dump(const Block& block) {
    Block lines;
    std::ranges::copy_if(block, std::back_inserter(lines),
                         [](const Line& line) { return offset_of(line) || line.text == "*"; });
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
    std::size_t least_digits = 0;
    if (const auto quote = std::min(word.find("'h"), word.find("'H")); quote != std::string_view::npos) {
        constexpr std::size_t max_bits = 1 << 20;
        least_digits = std::min(max_bits, number_in(word.substr(0, quote), 10).value_or(0)) / 4;
        word.remove_prefix(quote + 2);
    } else if (word.starts_with("0x") || word.starts_with("0X") || word.starts_with('x')) {
        least_digits = 2;
        word.remove_prefix(word.starts_with('x') ? 1 : 2);
    }
    std::string digits{word};
    std::erase_if(digits, [](char c) { return c == '_' || c == '\''; });
    if (!digits.empty() && !is_hex(digits)) fail(line, fmt::format("'{}' is not hex", whole.substr(0, 40)));
    digits.insert(0, least_digits - std::min(least_digits, digits.size()), '0');
    return digits;
}

ByteVector read_plain(const Block& block) {
    std::string digits;
    for (const Line& line : block) {
        const std::string_view code = line.text.substr(0, std::min(line.text.find("//"), line.text.find('#')));
        const Words words = split(code, " \t,;:-.\\\"{}[]()");
        for (const std::string_view word : words) {
            if (word.starts_with('@') || word == "b'") continue;  // an address for $readmemh, a Python prefix
            const std::string more = digits_of(word, line);
            // One unbroken string may be wrapped anywhere.
            if (more.size() % 2 != 0 && words.size() > 1)
                fail(line, fmt::format("'{}' has an odd number of hex digits", word.substr(0, 40)));
            digits += more;
        }
    }
    if (digits.size() % 2 != 0) fail(block.back(), "the packet has an odd number of hex digits");
    ByteVector bytes;
    append_digits(bytes, digits);
    return bytes;
}

/// A simulator that taps the MAC's pins also shows the preamble.
Bytes without_preamble(Bytes bytes) {
    constexpr std::uint64_t preamble = 0x55555555555555D5;
    return load_be(clip(bytes, 0, 8)) == preamble ? clip(bytes, 8) : bytes;
}

std::optional<LinkType> recognise(Bytes bytes, std::optional<LinkType> given) {
    if (given) return decode(*given, bytes) ? given : std::nullopt;
    for (const LinkType link : {LinkType::ethernet, LinkType::ip}) {
        if (decode(link, bytes)) return link;
    }
    // Half of all byte strings pass for an LRH, so its length must fit too.
    const auto packet = decode(LinkType::infiniband, bytes);
    const bool fits =
        packet && packet->has_bth && packet->end <= bytes.size() + icrc_size && bytes.size() <= packet->end + vcrc_size;
    return fits ? std::optional{LinkType::infiniband} : std::nullopt;
}

}  // namespace

std::vector<PastedPacket> read_hex_dump(std::string_view text, std::optional<LinkType> link) {
    const std::string plain = plain_text(text);
    std::vector<Block> blocks = split_blocks(plain);
    const auto is_dump = [](const Block& block) { return starts_dump(block.front()); };
    const bool has_dump = std::ranges::any_of(blocks, is_dump);

    std::vector<ByteVector> pieces;
    for (const Block& block : blocks) {
        if (has_dump && !is_dump(block)) continue;  // a dump's title
        const ByteVector bytes = has_dump ? read_dump(block) : read_plain(block);
        // A blank line inside a packet: what follows it is no packet of its own.
        if (pieces.empty() || has_dump || recognise(without_preamble(bytes), link)) pieces.emplace_back();
        append(pieces.back(), without_preamble(bytes));
    }
    if (pieces.empty() || pieces.front().empty()) throw CaptureError{"the input holds no hex"};

    std::vector<PastedPacket> packets;
    packets.reserve(pieces.size());
    for (ByteVector& bytes : pieces)
        packets.push_back({recognise(bytes, link).value_or(LinkType::other), std::move(bytes)});
    return packets;
}

}  // namespace rdmascope
