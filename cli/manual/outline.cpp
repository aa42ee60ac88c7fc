#include "cli/manual/outline.hpp"

#include "cli/explain/entries.hpp"
#include "engine/analysis/catalogue.hpp"

namespace rdmascope::cli {
namespace {

/// The name of a value says what it is: choices stand in lower case between bars, and the rest in capitals.
void choose_offer(OptionOutline& option) {
    using enum OptionOutline::Offer;
    const std::string& value = option.value;
    if (value.empty()) return;
    if (value == "RULE") {
        for (const Rule* rule : all_rules()) option.words.emplace_back(rule->id);
    } else if (value == "ID") {
        option.words = all_ids();
    } else if (value == "TARGET") {
        option.words = {"builtin", "rxe"};
    } else if (std::ranges::none_of(value, [](char letter) { return letter >= 'A' && letter <= 'Z'; })) {
        option.words = CLI::detail::split(value, '|');
    }

    constexpr std::array paths{"FILE", "OUT", "FOLDER", "KERNEL"};
    if (!option.words.empty()) {
        option.offer = words;
    } else if (value == "INTERFACE") {
        option.offer = interfaces;
    } else if (option.names.empty() || std::ranges::find(paths, value) != paths.end()) {
        option.offer = files;
    }
}

OptionOutline outline_option(const CLI::Option& option) {
    OptionOutline outline{.help = option.get_description(),
                          .group = option.get_group(),
                          .variable = option.get_envname(),
                          .is_required = option.get_required(),
                          .repeats = option.get_expected_max() > 1};
    for (const std::string& name : option.get_snames()) outline.names.push_back('-' + name);
    for (const std::string& name : option.get_lnames()) outline.names.push_back("--" + name);
    if (option.get_items_expected_max() > 0) outline.value = option.get_type_name();
    if (outline.names.empty() && outline.value.empty()) outline.value = option.get_name(true);
    choose_offer(outline);
    return outline;
}

CommandOutline outline_command(const CLI::App& command) {
    CommandOutline outline{command.get_name(), command.get_description(), command.get_footer()};
    for (const CLI::Option* option : command.get_options()) {
        const bool is_hidden = option->get_group().empty();
        if (!is_hidden)
            (option->nonpositional() ? outline.options : outline.arguments).push_back(outline_option(*option));
    }
    return outline;
}

}  // namespace

Outline outline_of(const CLI::App& app) {
    Outline outline{outline_command(app)};
    for (const CLI::App* command : app.get_subcommands({})) outline.commands.push_back(outline_command(*command));
    return outline;
}

std::string backslashed(std::string_view text, std::string_view special) {
    std::string result;
    for (const char letter : text) {
        if (special.find(letter) != std::string_view::npos) result += '\\';
        result += letter;
    }
    return result;
}

}  // namespace rdmascope::cli
