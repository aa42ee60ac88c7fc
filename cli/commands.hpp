// The commands, once their arguments are parsed. Each throws, with the cause, if it cannot do its job.
#pragma once

#include <string>
#include <vector>

#include "engine/analysis/groups.hpp"
#include "engine/analysis/options.hpp"

namespace rdmascope::cli {

enum class Exit : std::uint8_t { clean = 0, found = 1, failed = 2 };
enum class Format : std::uint8_t { text, json, csv };

/// What to report. It must meet each kind of criterion, by any of its values.
struct Criteria {
    std::vector<Address> addresses;
    std::vector<Qpn> qpns;
    std::vector<ConnectionId> connections;
    std::vector<const Rule*> rules;
    std::vector<const Rule*> silenced;
    std::optional<Time> from;  ///< since the first frame, or since the epoch
    std::optional<Time> until;
};

struct CheckArguments {
    std::vector<std::string> inputs;
    Format format = Format::text;
    std::optional<Severity> fail_on = Severity::error;
    AnalysisOptions analysis;
    Criteria criteria;
    std::optional<GroupBy> group_by;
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

struct CompareArguments {
    std::array<std::string, 2> inputs;
    Format format = Format::text;
    bool all = false;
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
Exit compare_captures(const CompareArguments& arguments);
Exit replay_capture(const ReplayArguments& arguments);

}  // namespace rdmascope::cli
