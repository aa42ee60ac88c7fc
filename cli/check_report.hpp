// The forms of `check`'s report.
#pragma once

#include <memory>

#include "engine/analysis/analyser.hpp"
#include "engine/analysis/groups.hpp"

namespace rdmascope::cli {

/// A packet that was given as hex, with what its ICRC covers.
struct PacketDetails {
    FrameNumber frame = 0;
    std::string description;
    IcrcStatus icrc = IcrcStatus::unchecked;
    std::optional<std::uint32_t> expected_icrc;  ///< in wire order
    ByteVector icrc_input;                       ///< empty unless it was asked for
    std::vector<ByteRange> masked;               ///< within icrc_input
};

/// What is left to report when the findings are through. It holds only what was selected.
struct CheckResult {
    Totals totals;
    std::size_t all_connections = 0;
    bool selects_nothing = false;
    std::vector<ConnectionSummary> connections;
    std::vector<Transaction> transactions;
    std::vector<Remark> remarks;
    std::vector<PauseSummary> pauses;
    std::optional<GroupBy> group_by;
    std::vector<Group> groups;
    std::vector<PacketDetails> packets;
};

class CheckReport {
public:
    virtual ~CheckReport() = default;
    virtual void add(const Finding& finding) = 0;
    virtual void finish(const CheckResult& result) = 0;
};

/// Folds repeats unless `all` is set.
std::unique_ptr<CheckReport> make_text_report(bool all);

/// Prints each finding as it comes, so that memory stays flat.
std::unique_ptr<CheckReport> make_json_report();

/// The table of connections, or of their groups.
std::unique_ptr<CheckReport> make_csv_report();

}  // namespace rdmascope::cli
