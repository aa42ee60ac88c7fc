// The UDP ports that carry RoCEv2 in a capture, besides 4791. Like Wireshark's preference, they hold for the whole
// process, so that everything that decodes a frame agrees. Frames that we build always go to 4791.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rdmascope {

/// No other thread may be decoding meanwhile.
void set_extra_roce_ports(std::vector<std::uint16_t> ports);

std::span<const std::uint16_t> extra_roce_ports();

}  // namespace rdmascope
