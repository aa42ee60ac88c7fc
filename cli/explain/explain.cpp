#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/explain/explain.hpp"
#include "engine/analysis/catalogue.hpp"
#include "engine/base/errors.hpp"
#include "engine/report/json.hpp"
#include "engine/report/terminal.hpp"

namespace rdmascope::cli {
namespace {

using Rules = std::span<const Rule* const>;

std::string severity_of(const Rule& rule) {
    return fmt::format("{}{}{}", to_string(rule.severity),
                       rule.follows_evidence ? ", or a note when the capture is to blame" : "",
                       rule.once_per_capture ? ", once per capture" : "");
}

/// The rules whose ids share a word, or the start of one, with `id`.
std::string suggest_for(std::string_view id) {
    std::vector<std::string_view> near;
    for (const Rule* rule : all_rules()) {
        if (rule->id.find(id.substr(0, std::min<std::size_t>(id.find_first_of("-_"), 5))) != std::string_view::npos)
            near.push_back(rule->id);
    }
    return near.empty() ? "'rdmascope explain' lists them" : fmt::format("did you mean {}?", fmt::join(near, " or "));
}

void print_json(Rules rules) {
    Json list = Json::array();
    for (const Rule* rule : rules) {
        list.push_back({{"id", rule->id},
                        {"severity", to_string(rule->severity)},
                        {"title", rule->title},
                        {"explanation", rule->explanation},
                        {"consequence", rule->consequence}});
    }
    fmt::print("{}\n", Json{{"schema", json_schema}, {"rules", list}}.dump(1));
}

void print_markdown(Rules rules) {
    fmt::print(
        "# Rules\n\n<!-- Written by `rdmascope explain --markdown`. The texts are in engine/analysis/rules/. -->\n\n"
        "[check.md](check.md#severities) defines the severities.\n\n| Rule | Severity | Finds |\n|---|---|---|\n");
    for (const Rule* rule : rules)
        fmt::print("| [`{0}`](#{0}) | {1} | {2} |\n", rule->id, to_string(rule->severity), rule->title);
    for (const Rule* rule : rules) {
        fmt::print("\n## {}\n\n**{}** ({})\n\n{}\n\n{}\n", rule->id, rule->title, severity_of(*rule), rule->explanation,
                   rule->consequence);
    }
}

void print_list(Rules rules) {
    for (const Rule* rule : rules)
        fmt::print("{} {:<8} {}\n", paint(fmt::format("{:<23}", rule->id), Colour::bold), to_string(rule->severity),
                   rule->title);
}

void print_rule(const Rule& rule) {
    fmt::print("{}: {} ({})\n\n", paint(rule.id, Colour::bold), rule.title, severity_of(rule));
    print_paragraph(rule.explanation, 0);
    fmt::print("\n");
    print_paragraph(rule.consequence, 0);
}

}  // namespace

Exit explain(const ExplainArguments& arguments) {
    const Rule* const chosen = find_rule(arguments.rule);
    if (chosen == nullptr && !arguments.rule.empty()) {
        throw InputError{fmt::format("there is no rule '{}'; {}", arguments.rule, suggest_for(arguments.rule))};
    }
    const Rules rules = chosen != nullptr ? Rules{&chosen, 1} : all_rules();
    if (arguments.format == Format::json) {
        print_json(rules);
    } else if (arguments.markdown) {
        print_markdown(rules);
    } else if (chosen != nullptr) {
        print_rule(*chosen);
    } else {
        print_list(rules);
    }
    return Exit::clean;
}

}  // namespace rdmascope::cli
