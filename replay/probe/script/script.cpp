#include "replay/probe/script/script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "engine/base/errors.hpp"

namespace rdmascope::probes {
namespace {

constexpr std::string_view blanks = " \t\r";
constexpr std::size_t max_variants = 256;

std::vector<std::string_view> basis_words() {
    return {"specification", "derived", "linux", "unconfirmed", "trace"};
}

std::vector<std::string_view> feature_words() {
    return {"atomics", "windows", "flush", "atomic-write", "gid-hole"};
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// The first of `marks` that stands outside quotes, or the end.
std::size_t find_unquoted(std::string_view text, std::string_view marks) {
    bool is_quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        is_quoted ^= text[at] == '"';
        if (!is_quoted && marks.find(text[at]) != std::string_view::npos) return at;
    }
    return text.size();
}

std::string_view first_word(std::string_view text) {
    return text.substr(0, text.find_first_of(blanks));
}

bool is_letter_or_digit(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

Argument parse_argument(std::string_view word) {
    if (std::ranges::count(word, '"') % 2 != 0) throw StatementError{"a quote is not closed"};
    const std::size_t sign = find_unquoted(word, "=");
    if (sign == word.size()) return {std::string{word}};
    const bool adds = word.substr(0, sign).ends_with('+');
    const std::string_view key = word.substr(0, sign - (adds ? 1 : 0));
    if (key.empty() || sign + 1 == word.size())
        throw StatementError{fmt::format("'{}' is not KEY=VALUE; write it with no spaces", word)};
    return {std::string{key}, std::string{word.substr(sign + 1)}, adds};
}

std::vector<std::string> words_of(const Line& line, std::size_t min, std::size_t max) {
    const Statement statement = parse_statement(line);
    std::vector<std::string> words;
    for (const Argument& argument : statement.arguments) {
        if (argument.value) throw StatementError{fmt::format("'{}' takes plain words", statement.verb)};
        words.push_back(argument.key);
    }
    if (words.size() < min || words.size() > max)
        throw StatementError{fmt::format("'{}' takes {}", statement.verb, max == 1 ? "one word" : "more words")};
    return words;
}

/// The lines of one probe.
struct Draft {
    std::string name;
    std::size_t line = 0;
    std::vector<Line> lines;
};

Draft with_value(Draft draft, const std::string& variable, const std::string& value) {
    const std::string mark = '$' + variable;
    draft.name += '/' + value;
    bool is_used = false;
    for (Line& line : draft.lines) {
        for (std::size_t at = 0; (at = line.text.find(mark, at)) != std::string::npos; ++at) {
            const char next = line.text[at + mark.size()];
            if (is_letter_or_digit(next) || next == '_') continue;
            line.text.replace(at, mark.size(), value);
            is_used = true;
        }
    }
    if (!is_used) throw StatementError{fmt::format("nothing uses {}", mark)};
    return draft;
}

class Parser {
public:
    explicit Parser(const std::string& file) : file_{file} {}

    std::vector<Probe> parse(const std::vector<Line>& lines) && {
        try {
            for (Draft& draft : drafts_in(lines)) {
                variants_ = 0;
                expand(std::move(draft));
            }
        } catch (const StatementError& error) {
            throw ScriptError{file_, line_, error.what()};
        }
        return std::move(probes_);
    }

private:
    std::vector<Draft> drafts_in(const std::vector<Line>& lines) {
        std::vector<Draft> drafts;
        for (const Line& line : lines) {
            line_ = line.number;
            if (first_word(line.text) == "probe") {
                drafts.push_back({words_of(line, 1, 1).front(), line.number});
            } else if (drafts.empty()) {
                throw StatementError{"this line comes before the first 'probe NAME'"};
            } else {
                drafts.back().lines.push_back(line);
            }
        }
        if (drafts.empty()) throw StatementError{"the file contains no probe"};
        return drafts;
    }

    void expand(Draft whole) {
        std::vector<Draft> open;
        open.push_back(std::move(whole));
        while (!open.empty()) {
            Draft draft = std::move(open.back());
            open.pop_back();
            const auto each =
                std::ranges::find_if(draft.lines, [](const Line& line) { return first_word(line.text) == "each"; });
            if (each == draft.lines.end()) {
                probes_.push_back(read(draft));
                continue;
            }
            line_ = each->number;
            const std::vector<std::string> words = words_of(*each, 2, SIZE_MAX);
            draft.lines.erase(each);
            if ((variants_ += words.size() - 1) > max_variants)
                throw StatementError{fmt::format("'each' makes more than {} probes of this one", max_variants)};
            for (std::size_t at = words.size(); --at > 0;) {
                check_name(words[at]);
                open.push_back(with_value(draft, words.front(), words[at]));
            }
        }
    }

    /// It becomes part of a file's name.
    static void check_name(std::string_view name) {
        constexpr std::size_t longest = 100;
        const bool is_plain =
            std::ranges::all_of(name, [](char it) { return is_letter_or_digit(it) || it == '-' || it == '_'; });
        if (!is_plain || name.empty() || name.size() > longest)
            throw StatementError{
                fmt::format("'{}' is not a valid name; use up to {} letters, digits, - and _", name, longest)};
    }

    Probe read(const Draft& draft) {
        Probe probe{.name = draft.name, .file = file_, .line = draft.line};
        bool has_basis = false;
        for (const Line& line : draft.lines) {
            line_ = line.number;
            const std::string_view verb = first_word(line.text);
            has_basis |= verb == "basis";
            if (verb == "rule") {
                probe.rule = trimmed(std::string_view{line.text}.substr(verb.size()));
            } else if (verb == "basis") {
                probe.basis = static_cast<Basis>(one_of(words_of(line, 1, 1).front(), basis_words()));
            } else if (verb == "over") {
                probe.over.clear();
                for (const std::string& word : words_of(line, 1, SIZE_MAX))
                    probe.over.push_back(static_cast<IpVersion>(one_of(word, {"ipv4", "ipv6"})));
            } else if (verb == "needs") {
                for (const std::string& word : words_of(line, 1, SIZE_MAX))
                    probe.needs.push_back(static_cast<Feature>(one_of(word, feature_words())));
            } else {
                probe.statements.push_back(parse_statement(line));
            }
        }
        line_ = draft.line;
        for (const std::string& part : split(draft.name, '/')) check_name(part);
        if (probe.rule.empty() || !has_basis) throw StatementError{"a probe needs a 'rule' line and a 'basis' line"};
        if (probe.statements.empty()) throw StatementError{"the probe has no statements"};
        return probe;
    }

    const std::string& file_;
    std::size_t line_ = 1;
    std::size_t variants_ = 0;
    std::vector<Probe> probes_;
};

/// A script that is copied from a web page has no-break spaces. Within quotes they are data.
std::string with_plain_spaces(std::string_view line) {
    constexpr std::string_view no_break_space = "\u00A0";
    std::string plain;
    for (bool is_quoted = false; const char letter : line) {
        is_quoted = is_quoted != (letter == '"');
        plain += letter;
        if (!is_quoted && plain.ends_with(no_break_space))
            plain.replace(plain.size() - no_break_space.size(), plain.size(), " ");
    }
    return plain;
}

void check_header(std::string_view header, const std::vector<Line>& lines, std::string_view file) {
    const Line first = lines.empty() ? Line{1} : lines.front();
    const std::string_view kind = first_word(header);
    if (first_word(first.text) != kind)
        throw ScriptError{file, first.number, fmt::format("the file must start with '{}'", header)};
    if (trimmed(first.text.substr(kind.size())) != trimmed(header.substr(kind.size())))
        throw ScriptError{file, first.number, fmt::format("this release reads '{}', and not '{}'", header, first.text)};
}

}  // namespace

ScriptError::ScriptError(std::string_view file, std::size_t line, std::string_view what)
    : InputError{fmt::format("{}:{}: {}", file, line, what)} {}

std::vector<Line> lines_after(std::string_view header, std::string_view text, std::string_view file) {
    if (text.find('\0') != std::string_view::npos) throw ScriptError{file, 1, "this is not text in UTF-8"};
    std::vector<Line> lines;
    bool continues = false;
    for (std::size_t number = 0; const std::string& line : split(text, '\n')) {
        ++number;
        const std::string whole = with_plain_spaces(line);
        std::string_view content = trimmed(std::string_view{whole}.substr(0, find_unquoted(whole, "#")));
        const bool was_continued = std::exchange(continues, content.ends_with('\\'));
        if (continues) content = trimmed(content.substr(0, content.size() - 1));
        if (content.empty()) {
            continues &= was_continued;
        } else if (was_continued) {
            lines.back().text += fmt::format(" {}", content);
        } else {
            lines.push_back({number, std::string{content}});
        }
    }
    check_header(header, lines, file);
    lines.erase(lines.begin());
    return lines;
}

Statement parse_statement(const Line& line) {
    Statement statement{line.number, std::string{first_word(line.text)}};
    statement.text = statement.verb;
    for (std::string_view rest = trimmed(std::string_view{line.text}.substr(statement.verb.size())); !rest.empty();) {
        const std::string_view word = rest.substr(0, find_unquoted(rest, blanks));
        statement.arguments.push_back(parse_argument(word));
        statement.text += fmt::format(" {}", word);
        rest = trimmed(rest.substr(word.size()));
    }
    return statement;
}

std::vector<Probe> parse_probes(std::string_view text, const std::string& file) {
    return Parser{file}.parse(lines_after(script_header, text, file));
}

std::size_t one_of(std::string_view word, const std::vector<std::string_view>& words) {
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) throw StatementError{fmt::format("'{}' is not one of: {}", word, fmt::join(words, ", "))};
    return static_cast<std::size_t>(found - words.begin());
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts(1);
    for (const char letter : text) {
        if (letter == separator) {
            parts.emplace_back();
        } else {
            parts.back() += letter;
        }
    }
    return parts;
}

std::string hyphenated(std::string_view text) {
    std::string words;
    for (const char letter : text) {
        if (is_letter_or_digit(letter)) {
            words += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        } else if (!words.empty() && !words.ends_with('-')) {
            words += '-';
        }
    }
    if (words.ends_with('-')) words.pop_back();
    return words;
}

std::string_view to_string(Basis basis) {
    return basis_words().at(static_cast<std::size_t>(basis));
}

std::string_view to_string(Feature feature) {
    return feature_words().at(static_cast<std::size_t>(feature));
}

}  // namespace rdmascope::probes
