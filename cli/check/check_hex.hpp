#pragma once

#include "cli/check/check.hpp"
#include "engine/report/check_report.hpp"

namespace rdmascope::cli {

/// Analyses the packets of `check --hex`, finishes the analyser and describes each.
CheckedInput analyse_hex(const CheckArguments& arguments, Analyser& analyser);

}  // namespace rdmascope::cli
