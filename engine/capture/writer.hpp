#pragma once

#include <string>

#include "engine/wire/frame.hpp"

namespace rdmascope {

struct TimedFrame {
    Time time{};
    ByteVector bytes;
};

/// Writes Ethernet frames as a pcap with microsecond times. A regular file appears whole or not at all.
/// Throws CaptureError.
void write_capture(const std::string& path, std::span<const TimedFrame> frames);

}  // namespace rdmascope
