// `rdmascope manual`: a man page for the program, and one for each command.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"
#include "cli/common/outputs.hpp"
#include "cli/manual/outline.hpp"

namespace rdmascope::cli {
namespace {

/// Safe at the start of a line too.
std::string roff(std::string_view text) {
    std::string result = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
    for (const char letter : text)
        result += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : letter == '\'' ? "\\(aq" : std::string{letter};
    return result;
}

std::string in_bold(std::string_view text) {
    return fmt::format("\\fB{}\\fR", roff(text));
}

std::string man_term(const OptionOutline& option) {
    std::vector<std::string> names;
    std::ranges::transform(option.names, std::back_inserter(names), in_bold);
    std::string term = fmt::format("{}", fmt::join(names, ", "));
    if (!option.value.empty()) term += fmt::format("{}\\fI{}\\fR", names.empty() ? "" : " ", roff(option.value));
    return term + (option.repeats ? "..." : "");
}

std::string man_entry(const OptionOutline& option) {
    const std::string variable = option.variable.empty() ? "" : fmt::format(" (default: ${})", option.variable);
    return fmt::format(".TP\n{}\n{}\n", man_term(option), roff(option.help + variable));
}

std::string man_heading(const std::string& page, std::string_view summary) {
    std::string title = page;
    std::ranges::transform(title, title.begin(), [](unsigned char letter) { return std::toupper(letter); });
    // No hyphens are added to names. Newer versions of groff reset .nh and .ad at each paragraph, from HY and AD.
    return fmt::format(".TH {} 1 \"\" \"rdmascope " RDMASCOPE_VERSION
                       "\"\n.nr HY 0\n.ds AD l\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
                       roff(title), roff(page), roff(summary));
}

std::string man_options(const CommandOutline& command) {
    std::string text = ".SH OPTIONS\n";
    for (const OptionOutline& argument : command.arguments) text += man_entry(argument);
    std::vector<std::string_view> groups;
    for (const OptionOutline& option : command.options) {
        if (std::ranges::find(groups, option.group) == groups.end()) groups.emplace_back(option.group);
    }
    for (const std::string_view group : groups) {
        if (group != groups.front()) text += fmt::format(".SS {}\n", roff(group));
        for (const OptionOutline& option : command.options) text += option.group == group ? man_entry(option) : "";
    }
    return text;
}

std::string man_ending(const CommandOutline& command, std::string_view related) {
    constexpr std::string_view status = "Exit status: ";
    std::string_view footer = command.footer;
    std::string text;
    if (footer.starts_with(status)) {
        text = fmt::format(".SH EXIT STATUS\n{}\n", roff(footer.substr(status.size())));
    } else if (!footer.empty()) {
        text = fmt::format(".SH NOTES\n{}\n", roff(footer));
    }
    return text + fmt::format(
                      ".SH SEE ALSO\n{}\n.PP\nThe full manual is in \\fIshare/doc/rdmascope\\fR, under \\fI/usr\\fR or "
                      "the prefix of the installation.\n",
                      related);
}

std::string page_of_command(const CommandOutline& command) {
    std::string synopsis = in_bold("rdmascope " + command.name);
    for (const OptionOutline& option : command.options) synopsis += option.is_required ? ' ' + man_term(option) : "";
    synopsis += " [\\fIOPTION\\fR...]";
    for (const OptionOutline& argument : command.arguments)
        synopsis += argument.is_required ? ' ' + man_term(argument) : fmt::format(" [{}]", man_term(argument));
    return man_heading("rdmascope-" + command.name, command.help) + fmt::format(".SH SYNOPSIS\n{}\n", synopsis) +
           man_options(command) + man_ending(command, in_bold("rdmascope") + "(1)");
}

std::string page_of_program(const Outline& outline) {
    std::string text = man_heading("rdmascope", outline.program.help) +
                       ".SH SYNOPSIS\n\\fBrdmascope\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n.SH COMMANDS\n";
    for (const CommandOutline& command : outline.commands)
        text += fmt::format(".TP\n{}\n{}: {}(1)\n", in_bold(command.name), roff(command.help),
                            in_bold("rdmascope-" + command.name));
    return text + man_options(outline.program) +
           man_ending(outline.program, fmt::format("{}(1), {}(1), {}(1)", in_bold("rdmascope-gui"),
                                                   in_bold("rdmascope-agent"), in_bold("tshark")));
}

void write_pages(const Outline& outline, const Output& folder) {
    const auto page_named = [&](const std::string& name) {
        return Output{std::filesystem::path{folder.path} / (name + ".1"), folder.may_replace};
    };
    std::vector<Output> pages{page_named("rdmascope")};
    for (const CommandOutline& command : outline.commands) pages.push_back(page_named("rdmascope-" + command.name));
    check_outputs(pages);
    write_file(pages.front(), page_of_program(outline));
    for (std::size_t at = 1; const CommandOutline& command : outline.commands)
        write_file(pages[at++], page_of_command(command));
}

}  // namespace

Command add_manual(CLI::App& app) {
    const auto folder = std::make_shared<Output>();
    CLI::App& command = add_command(app, "manual", "Write the man pages");
    command.add_option("FOLDER", folder->path, "An existing folder to write them to")->required()->type_name("");
    add_force(command, folder->may_replace);
    return {&command, [&app, folder] {
                write_pages(outline_of(app), *folder);
                return Exit::clean;
            }};
}

}  // namespace rdmascope::cli
