// Large captures to measure with.
#pragma once

#include <cstdint>
#include <string>

namespace rdmascope::benchmarks {

struct Traffic {
    std::uint64_t packets = 1'000'000;
    std::uint32_t connections = 1000;
    std::uint32_t write_size = 4096;
    std::uint64_t lose_every = 0;  ///< messages; a packet is lost after the tap, and sent again after a NAK
};

/// RoCEv2 at path MTU 1024, without CM. WRITEs and 64-byte SENDs take turns, and each is acknowledged.
void write_capture(const std::string& path, const Traffic& traffic);

}  // namespace rdmascope::benchmarks
