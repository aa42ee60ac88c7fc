#pragma once

#include <vector>

#include "engine/capture/output_file.hpp"

namespace rdmascope::cli {

/// Whether the path leads to the pipe, file or terminal that standard output goes to.
bool is_standard_output(const std::string& path);

/// Every command that writes files calls this before it does any work. It throws unless each output can be written
/// without the loss of an input, another output, the report, or a file that it may not replace. Empty paths are
/// skipped.
void check_outputs(const std::vector<Output>& outputs, const std::vector<std::string>& inputs = {});

}  // namespace rdmascope::cli
