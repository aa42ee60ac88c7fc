// Every id that a report can print, with its text. Each comes from the table that also gives the id to the reports.
#pragma once

#include <string>
#include <vector>

#include "engine/analysis/events/finding.hpp"

namespace rdmascope::cli {

struct Entry {
    std::string_view kind;  ///< such as "rule" or "verdict"
    std::string id;
    std::string title;
    std::string explanation;
    const Rule* rule = nullptr;
};

/// Grouped by kind, the rules first. One id may have several kinds: `damaged` is a cause and a change.
std::vector<Entry> all_entries();

/// Sorted, and each once.
std::vector<std::string> all_ids();

}  // namespace rdmascope::cli
