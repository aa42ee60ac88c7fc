// What to tell the user once a capture has been read.
#pragma once

#include "engine/capture/reader.hpp"

namespace rdmascope {

/// Nothing unless reading stopped early, after some frames.
std::optional<std::string> describe_problem(const std::string& name, const CaptureReader& reader, std::uint64_t frames);

/// `networked` counts the frames of a link type that can carry RDMA.
std::string why_no_rdma(const std::string& name, const CaptureReader& reader, std::uint64_t frames,
                        std::uint64_t networked);

}  // namespace rdmascope
