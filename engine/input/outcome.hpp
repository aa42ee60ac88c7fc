// What to tell the user once a capture has been read.
#pragma once

#include "engine/analysis/packet/skipped_frames.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

/// Nothing unless reading stopped early, after some frames.
std::optional<std::string> describe_problem(const std::string& name, const CaptureReader& reader, std::uint64_t frames);

/// What a capture without RDMA does hold, in lines that each begin with a line break. They end with the advice
/// `on_kernel_bypass` only where that may be the cause.
std::string describe_contents(const SkippedFrames& skipped, std::string_view on_kernel_bypass);

std::string why_no_rdma(const std::string& name, const CaptureReader& reader, std::uint64_t frames,
                        const SkippedFrames& skipped);

}  // namespace rdmascope
