// The commands and their options as plain values. The manual and the completions are made from these, and so cannot
// differ from what is parsed.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>

namespace rdmascope::cli {

struct OptionOutline {
    /// What a shell can offer as its value.
    enum class Offer : std::uint8_t { nothing, words, files, interfaces };

    std::vector<std::string> names;  ///< with their dashes; none for a positional argument
    std::string value;               ///< such as SECONDS; empty for a flag
    std::string help;
    std::string group;
    std::string variable;  ///< of the environment, which stands in for it
    bool is_required = false;
    bool repeats = false;
    Offer offer = Offer::nothing;
    std::vector<std::string> words;
};

struct CommandOutline {
    std::string name;
    std::string help;
    std::string footer;
    std::vector<OptionOutline> arguments;
    std::vector<OptionOutline> options;
};

struct Outline {
    CommandOutline program;
    std::vector<CommandOutline> commands;
};

Outline outline_of(const CLI::App& app);

/// `text` with each of the characters in `special` behind a backslash.
std::string backslashed(std::string_view text, std::string_view special);

}  // namespace rdmascope::cli
