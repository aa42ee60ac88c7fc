// Feeds a capture file to the analyser, for any command.
#pragma once

#include <string>

#include "engine/analysis/analyser.hpp"
#include "engine/capture/reader.hpp"
#include "engine/wire/editing/mapper.hpp"

namespace rdmascope::cli {

/// Analyses the whole file and finishes the analyser. If reading stopped early, or the analyser at a limit, says so on
/// standard error and returns why. Throws if the file cannot be opened or holds no RDMA, or if memory runs out.
std::optional<ReadProblem> analyse_file(const std::string& path, Analyser& analyser, bool show_progress = true,
                                        Mapper* mapper = nullptr);

/// The same for a capture that is open. `name` is for messages.
std::optional<ReadProblem> analyse_file(CaptureReader& reader, const std::string& name, Analyser& analyser,
                                        bool show_progress = true, Mapper* mapper = nullptr);

/// Names on standard error what was skipped and may be RDMA.
void complain_of_unread(const std::string& name, const SkippedFrames& skipped);

/// The same for a command that has no use for sFlow samples. Throws if the capture has no other RDMA.
void require_whole_packets(const std::string& name, const Totals& totals);

}  // namespace rdmascope::cli
