// The two forms of `check`'s report.
#pragma once

#include <memory>

#include "engine/analysis/analyser.hpp"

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

class CheckReport {
public:
    virtual ~CheckReport() = default;
    virtual void add(const Finding& finding) = 0;
    virtual void finish(const Analyser& analyser, std::span<const PacketDetails> packets) = 0;
};

/// Folds repeats unless `all` is set.
std::unique_ptr<CheckReport> make_text_report(bool all);

/// Prints each finding as it comes, so that memory stays flat.
std::unique_ptr<CheckReport> make_json_report();

}  // namespace rdmascope::cli
