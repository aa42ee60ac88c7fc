#include "cli/explain/explain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/explain/entries.hpp"
#include "engine/analysis/events/limits.hpp"
#include "engine/base/errors.hpp"
#include "engine/report/json.hpp"
#include "engine/report/terminal.hpp"

namespace rdmascope::cli {
namespace {

using Entries = std::span<const Entry>;

/// For a rule its severity, and for any other entry its kind.
std::string label_of(const Entry& entry) {
    const Rule* rule = entry.rule;
    if (rule == nullptr) return std::string{entry.kind};
    return fmt::format("{}{}{}{}{}", to_string(rule->severity),
                       rule->yields_to_ack ? ", or a warning if the receiver accepts such packets" : "",
                       rule->once_per_flow ? ", once for each direction of a connection" : "",
                       rule->follows_evidence ? ", or a note if only the captured copy is damaged" : "",
                       rule->once_per_capture ? ", once per capture" : "");
}

/// The ids that contain the first word of `id`, or the start of that word.
std::string suggest_for(std::string_view id) {
    const std::string_view start = id.substr(0, std::min<std::size_t>(id.find_first_of("-_"), 5));
    std::vector<std::string> near = all_ids();
    std::erase_if(near, [&](const std::string& it) { return it.find(start) == std::string::npos; });
    return near.empty() ? "'rdmascope explain' lists all ids"
                        : fmt::format("did you mean {}?", fmt::join(near, " or "));
}

Json json_of_limits() {
    Json list = Json::array();
    for (const Limit* limit : limits::all) {
        list.push_back({{"max", limit->max},
                        {"what", limit->what},
                        {"beyond", limit->beyond},
                        {"severity", limit->severity ? Json(to_string(*limit->severity)) : Json(nullptr)}});
    }
    return list;
}

void print_json(Entries entries) {
    Json report{{"schema", json_schema}, {"rules", Json::array()}, {"terms", Json::array()}};
    for (const Entry& entry : entries) {
        Json json{{"id", entry.id}, {"kind", entry.kind}, {"title", entry.title}, {"explanation", entry.explanation}};
        if (const Rule* rule = entry.rule)
            json.update({{"severity", to_string(rule->severity)}, {"consequence", rule->consequence}});
        if (entry.rule == &rules::limit_reached) json["limits"] = json_of_limits();
        report[entry.rule != nullptr ? "rules" : "terms"].push_back(json);
    }
    fmt::print("{}\n", report.dump(1));
}

void print_markdown(Entries entries) {
    fmt::print(
        "# Rules\n\n<!-- Written by `rdmascope explain --markdown`. The texts are in engine/analysis/. -->\n\n"
        "[check.md](check.md#severities) defines the severities, and the [glossary](glossary.md) explains the terms. "
        "Each rule ends with its consequence.\n\n| Rule | Severity | Finds |\n|---|---|---|\n");
    for (const Entry& entry : entries) {
        if (entry.rule != nullptr)
            fmt::print("| [`{0}`](#{0}) | {1} | {2} |\n", entry.id, to_string(entry.rule->severity), entry.title);
    }
    for (const Entry& entry : entries) {
        if (entry.rule == nullptr) continue;
        fmt::print("\n## {}\n\n**{}** ({})\n\n{}\n\n{}\n", entry.id, entry.title, label_of(entry), entry.explanation,
                   entry.rule->consequence);
    }
}

void print_list(Entries entries) {
    std::string_view kind = entries.front().kind;
    for (const Entry& entry : entries) {
        if (std::exchange(kind, entry.kind) != entry.kind) fmt::print("\n");
        fmt::print("{} {:<10} {}\n", paint(fmt::format("{:<24}", entry.id), Colour::bold),
                   entry.rule != nullptr ? to_string(entry.rule->severity) : entry.kind, entry.title);
    }
}

void print_limits() {
    for (const Limit* limit : limits::all) {
        fmt::print("\n{} {} ({})\n", limit->max, limit->what,
                   limit->severity ? to_string(*limit->severity) : "no finding");
        print_paragraph(limit->beyond, 4);
    }
}

void print_in_full(Entries entries) {
    for (const Entry& entry : entries) {
        if (&entry != entries.data()) fmt::print("\n");
        fmt::print("{}: {} ({})\n\n", paint(entry.id, Colour::bold), entry.title, label_of(entry));
        print_paragraph(entry.explanation, 0);
        if (entry.rule == nullptr) continue;
        fmt::print("\n");
        print_paragraph(entry.rule->consequence, 0);
        if (entry.rule == &rules::limit_reached) print_limits();
    }
}

}  // namespace

Exit explain(const ExplainArguments& arguments) {
    std::vector<Entry> entries = all_entries();
    if (!arguments.id.empty()) std::erase_if(entries, [&](const Entry& it) { return it.id != arguments.id; });
    if (entries.empty())
        throw InputError{fmt::format("there is no id '{}'; {}", arguments.id, suggest_for(arguments.id))};

    if (arguments.format == Format::json) {
        print_json(entries);
    } else if (arguments.markdown) {
        print_markdown(entries);
    } else if (arguments.id.empty()) {
        print_list(entries);
    } else {
        print_in_full(entries);
    }
    return Exit::clean;
}

}  // namespace rdmascope::cli
