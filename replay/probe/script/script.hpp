// Probe scripts as text: files, probes, statements and their arguments. docs/probe-scripts.md has the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/errors.hpp"

namespace rdmascope::probes {

inline constexpr std::string_view script_header = "rdmascope-probes 1";

/// Its text starts with the file and the line.
class ScriptError : public InputError {
public:
    ScriptError(std::string_view file, std::size_t line, std::string_view what);
};

/// What is wrong with one statement. Whoever catches it knows where that is.
class StatementError : public InputError {
public:
    using InputError::InputError;
};

/// How sure a probe's rule is, from most to least.
enum class Basis : std::uint8_t { specification, derived, as_linux, unconfirmed, trace };

enum class IpVersion : std::uint8_t { v4, v6 };
enum class Feature : std::uint8_t { atomics, windows, flush, atomic_write, gid_hole };

/// `KEY=VALUE`, `KEY+=VALUE` or a bare word.
struct Argument {
    std::string key;
    std::optional<std::string> value;
    bool adds = false;
};

struct Statement {
    std::size_t line = 0;
    std::string verb;
    std::vector<Argument> arguments;
    std::string text;
};

struct Probe {
    std::string name;
    std::string file;
    std::size_t line = 0;
    std::string rule;
    Basis basis = Basis::unconfirmed;
    std::vector<IpVersion> over{IpVersion::v4, IpVersion::v6};  ///< it runs over the first that the target has
    std::vector<Feature> needs;
    std::vector<Statement> statements;
};

/// A line without its comment, and with those that continue it.
struct Line {
    std::size_t number = 0;
    std::string text;
};

/// Those that hold something, after the first, which must be `header`. Throws ScriptError.
std::vector<Line> lines_after(std::string_view header, std::string_view text, std::string_view file);

/// Throws StatementError.
Statement parse_statement(const Line& line);

/// A probe with `each` comes once for every value. Throws ScriptError. dry_run() finds the other mistakes.
std::vector<Probe> parse_probes(std::string_view text, const std::string& file);

/// The place of `word` among `words`. Throws StatementError, which lists them.
std::size_t one_of(std::string_view word, const std::vector<std::string_view>& words);

std::vector<std::string> split(std::string_view text, char separator);

/// In lower case, with a hyphen between its words.
std::string hyphenated(std::string_view text);

std::string_view to_string(Basis basis);
std::string_view to_string(Feature feature);

}  // namespace rdmascope::probes
