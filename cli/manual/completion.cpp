// `rdmascope completion`: a script for bash, zsh or fish.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/common/commands.hpp"
#include "cli/common/options.hpp"
#include "cli/manual/outline.hpp"

namespace rdmascope::cli {
namespace {

using Offer = OptionOutline::Offer;

/// The same in all three shells.
constexpr std::string_view print_interfaces =
    "find /sys/class/net /sys/class/infiniband -maxdepth 1 -type l -printf '%f\\n' 2>/dev/null";

std::string spaced(const std::vector<std::string>& words) {
    return fmt::format("{}", fmt::join(words, " "));
}

std::string single_quoted(std::string_view text) {
    std::string result = "'";
    for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string{letter};
    return result + '\'';
}

std::string bash_offer(const OptionOutline& option) {
    switch (option.offer) {
        case Offer::words: return "words=" + single_quoted(spaced(option.words));
        case Offer::files: return "compopt -o default";
        case Offer::interfaces: return fmt::format("words=$({})", print_interfaces);
        case Offer::nothing: break;
    }
    return "";
}

void print_bash_case(std::string_view pattern, const CommandOutline& command, const std::string& otherwise) {
    std::vector<std::string> names;
    fmt::print("    {})\n        case $previous in\n", pattern);
    for (const OptionOutline& option : command.options) {
        std::ranges::copy(option.names, std::back_inserter(names));
        if (!option.value.empty()) fmt::print("        {}) {} ;;\n", fmt::join(option.names, "|"), bash_offer(option));
    }
    fmt::print("        *) if [[ $current == -* ]]; then words='{}'; else {}; fi ;;\n        esac ;;\n", spaced(names),
               otherwise);
}

void print_for_bash(const Outline& outline) {
    fmt::print(R"(# Made by 'rdmascope completion bash'.
_rdmascope() {{
    local current=$2 previous=$3 command=${{COMP_WORDS[1]}} words=''
    ((COMP_CWORD > 1)) || command=''
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    case $command in
)");
    std::vector<std::string> names;
    for (const CommandOutline& command : outline.commands) {
        names.push_back(command.name);
        print_bash_case(command.name, command, command.arguments.empty() ? ":" : bash_offer(command.arguments.front()));
    }
    print_bash_case("''", outline.program, "words=" + single_quoted(spaced(names)));
    fmt::print(R"(    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _rdmascope rdmascope
)");
}

/// The end of a specification for _arguments.
std::string zsh_offer(const OptionOutline& option) {
    if (option.value.empty()) return "";
    const std::string start = fmt::format(":{}:", backslashed(option.value, ":"));
    switch (option.offer) {
        case Offer::words: return fmt::format("{}({})", start, spaced(option.words));
        case Offer::files: return start + "_files";
        case Offer::interfaces: return start + "_rdmascope_interfaces";
        case Offer::nothing: break;
    }
    return start + ' ';
}

void print_zsh_arguments(const CommandOutline& command) {
    fmt::print("_arguments -S");
    for (const OptionOutline& option : command.options) {
        for (const std::string& name : option.names) {
            const bool takes_equals_sign = !option.value.empty() && name.starts_with("--");
            fmt::print(
                " \\\n        {}",
                single_quoted(fmt::format("{}{}{}[{}]{}", option.repeats ? "*" : "", name, takes_equals_sign ? "=" : "",
                                          backslashed(option.help, "[]\\"), zsh_offer(option))));
        }
    }
    for (const OptionOutline& argument : command.arguments)
        fmt::print(" \\\n        {}", single_quoted((argument.repeats ? "*" : "") + zsh_offer(argument)));
}

void print_for_zsh(const Outline& outline) {
    fmt::print(R"zsh(#compdef rdmascope
# Made by 'rdmascope completion zsh'.
_rdmascope_interfaces() {{ compadd "$@" - $({}) }}
local context state state_descr line
local -A opt_args
local -a subcommands=()zsh",
               print_interfaces);
    for (const CommandOutline& command : outline.commands)
        fmt::print("\n    {}", single_quoted(command.name + ':' + command.help));
    fmt::print(")\n");
    print_zsh_arguments(outline.program);
    fmt::print(
        " \\\n        '1:command:{{_describe command subcommands}}' '*::argument:->command' && return\n"
        "[[ $state == command ]] || return\ncase $words[1] in\n");
    for (const CommandOutline& command : outline.commands) {
        fmt::print("{})\n    ", command.name);
        print_zsh_arguments(command);
        fmt::print(" ;;\n");
    }
    fmt::print("esac\n");
}

std::string fish_quoted(std::string_view text) {
    return fmt::format("'{}'", backslashed(text, "'\\"));
}

std::string fish_offer(const OptionOutline& option) {
    switch (option.offer) {
        case Offer::words: return " -f -a " + fish_quoted(spaced(option.words));
        case Offer::files: return " -F";
        case Offer::interfaces: return " -f -a " + fish_quoted(fmt::format("({})", print_interfaces));
        case Offer::nothing: break;
    }
    return " -f";
}

void print_fish_command(const CommandOutline& command, std::string_view condition) {
    const std::string start = "complete -c rdmascope -n " + fish_quoted(condition);
    fmt::print("{}{}\n", start, command.arguments.empty() ? " -f" : fish_offer(command.arguments.front()));
    for (const OptionOutline& option : command.options) {
        std::string line = start;
        for (const std::string& name : option.names)
            line += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
        fmt::print("{}{} -d {}\n", line, option.value.empty() ? "" : " -r" + fish_offer(option),
                   fish_quoted(option.help));
    }
}

void print_for_fish(const Outline& outline) {
    fmt::print(R"(# Made by 'rdmascope completion fish'.
function __rdmascope_runs
    set -l words (commandline -opc)
    test "$words[2]" = "$argv"
end
)");
    print_fish_command(outline.program, "__rdmascope_runs");
    for (const CommandOutline& command : outline.commands) {
        fmt::print("complete -c rdmascope -n __rdmascope_runs -a {} -d {}\n", command.name, fish_quoted(command.help));
        print_fish_command(command, "__rdmascope_runs " + command.name);
    }
}

}  // namespace

Command add_completion(CLI::App& app) {
    const auto print = std::make_shared<void (*)(const Outline&)>();
    CLI::App& command = add_command(app, "completion", "Print a script that completes these commands in a shell");
    add_choice(command, "SHELL", *print, {{"bash", print_for_bash}, {"zsh", print_for_zsh}, {"fish", print_for_fish}},
               "The shell that it is for")
        ->required();
    return {&command, [&app, print] {
                (*print)(outline_of(app));
                return Exit::clean;
            }};
}

}  // namespace rdmascope::cli
