// The commands, once their arguments are parsed. Each throws, with the cause, if it cannot do its job.
#pragma once

#include <string>
#include <vector>

#include "engine/analysis/finding.hpp"
#include "engine/analysis/options.hpp"

namespace rdmascope::cli {

enum class Exit : std::uint8_t { clean = 0, found = 1, failed = 2 };
enum class Format : std::uint8_t { text, json };

struct CheckArguments {
    std::vector<std::string> inputs;
    Format format = Format::text;
    std::optional<Severity> fail_on = Severity::error;
    AnalysisOptions analysis;
    bool all = false;
    bool hex = false;
    std::optional<LinkType> hex_start;
    bool show_icrc = false;
};

struct ExplainArguments {
    std::string rule;  ///< empty for all
    Format format = Format::text;
    bool markdown = false;
};

struct ReplayArguments {
    std::string input;
    Format format = Format::text;
    AnalysisOptions analysis;
    std::optional<Address> as;
    std::optional<Address> with;
    std::optional<Address> address;
    std::optional<Address> peer;
    std::string target = "builtin";
    std::string record;
    bool dry_run = false;
    bool all = false;
};

Exit check(const CheckArguments& arguments);
Exit explain(const ExplainArguments& arguments);
Exit replay_capture(const ReplayArguments& arguments);

}  // namespace rdmascope::cli
