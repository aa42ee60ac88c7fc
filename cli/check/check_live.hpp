// `rdmascope check -i`.
#pragma once

#include "cli/check/checker.hpp"

namespace rdmascope::cli {

/// Analyses an interface's frames until Ctrl-C or a bound, and finishes the analyser. Throws if it saw no RDMA.
CheckedInput analyse_live(const CheckArguments& arguments, Checker& checker);

}  // namespace rdmascope::cli
