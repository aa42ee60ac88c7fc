// The commands, once their arguments are parsed. Each throws, with the cause, if it cannot do its job.
#pragma once

#include <string>
#include <vector>

#include "cli/edits.hpp"
#include "engine/analysis/groups.hpp"
#include "engine/analysis/options.hpp"
#include "replay/serve/server.hpp"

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
    std::string command;
    std::string agent;
    std::string token;
    std::optional<Mac> peer_mac;
    std::vector<ConnectionId> connections;
    std::optional<double> speed;
    std::optional<Duration> timeout;
    std::uint32_t rounds = 1;
    Edits edits;
    std::string record;
    bool raw = false;
    bool shows_progress = false;
    bool dry_run = false;
    bool all = false;
};

struct RewriteArguments {
    std::string input;
    std::string output;
    Format format = Format::text;
    Edits edits;
    bool lists_fields = false;
};

struct ServeArguments {
    std::string link;
    Format format = Format::text;
    std::optional<Address> address;
    std::optional<Address> peer;
    std::optional<Mac> mac;
    replay::ServeOptions options;
    std::optional<Duration> duration;
    std::string record;
    bool all = false;
};

struct LabArguments {
    std::string kernel;
    std::string link;
    std::vector<Address> addresses;
    std::optional<Address> peer;
    std::string command;
    std::string agent;
    std::uint32_t link_mtu = 1500;
    std::uint32_t memory_mib = 512;
    std::optional<Duration> duration;
    std::string record;
};

Exit check(const CheckArguments& arguments);
Exit explain(const ExplainArguments& arguments);
Exit compare_captures(const CompareArguments& arguments);
Exit replay_capture(const ReplayArguments& arguments);
Exit rewrite(const RewriteArguments& arguments);
Exit serve(const ServeArguments& arguments);
Exit run_lab(const LabArguments& arguments);

}  // namespace rdmascope::cli
