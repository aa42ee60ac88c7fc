#include "replay/probe/deviations.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

namespace rdmascope::probes {
namespace {

bool fits_pattern(const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string unquoted(const std::string& text) {
    return text.size() >= 2 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

/// In quotes, and with ? for each character that has a meaning in a pattern or in quotes.
std::string as_pattern(std::string_view text, std::string_view wildcard = "") {
    std::string pattern{text};
    std::ranges::replace_if(
        pattern, [](char it) { return std::string_view{"\"*[\\\n"}.find(it) != std::string_view::npos; }, '?');
    return fmt::format("\"{}{}\"", pattern, wildcard);
}

Deviation read_deviation(const Statement& statement, const std::string& target) {
    if (statement.arguments.empty() || statement.arguments.front().value)
        throw StatementError{"a probe's name must come first"};
    Deviation deviation{target, statement.arguments.front().key};
    for (const Argument& argument : std::span{statement.arguments}.subspan(1)) {
        std::string& member = one_of(argument.key, {"got", "why"}) == 0 ? deviation.got : deviation.why;
        if (!argument.value) throw StatementError{fmt::format(R"({0} takes a text, as in {0}="...")", argument.key)};
        member = unquoted(*argument.value);
    }
    return deviation;
}

}  // namespace

std::vector<Deviation> parse_deviations(std::string_view text, std::string_view file) {
    std::vector<Deviation> known;
    std::string target = Deviation{}.target;
    for (const Line& line : lines_after(deviations_header, text, file)) {
        try {
            const Statement statement = parse_statement(line);
            if (one_of(statement.verb, {"fails", "target"}) == 0) {
                known.push_back(read_deviation(statement, target));
            } else if (statement.arguments.size() == 1 && !statement.arguments.front().value) {
                target = unquoted(statement.arguments.front().key);
            } else {
                throw StatementError{R"('target' takes one pattern, as in target "Linux 6.12.*")"};
            }
        } catch (const StatementError& error) {
            throw ScriptError{file, line.number, error.what()};
        }
    }
    return known;
}

const Deviation* find_deviation(std::span<const Deviation> known, const std::string& target, const Probe& probe,
                                const Result& result) {
    const auto found = std::ranges::find_if(known, [&](const Deviation& it) {
        return fits_pattern(it.target, target) && is_meant_by(it.probe, probe) &&
               (result.outcome != Outcome::fail || fits_pattern(it.got, result.got));
    });
    return found != known.end() ? &*found : nullptr;
}

bool is_meant_by(const std::string& pattern, const Probe& probe) {
    return fits_pattern(pattern, probe.name) || fits_pattern(pattern + "/*", probe.name);
}

std::string as_deviation(const Probe& probe, const Result& result) {
    const std::string pattern = result.stable_got.empty() ? as_pattern(result.got) : as_pattern(result.stable_got, "*");
    return fmt::format("fails {} got={}", probe.name, pattern);
}

std::string as_target_line(std::string_view target) {
    return "target " + as_pattern(target, "*");
}

}  // namespace rdmascope::probes
