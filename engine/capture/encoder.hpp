// Frames as the bytes of a capture file. libwiretap writes only records that it has read itself, and libpcap no pcapng.
#pragma once

#include "engine/wire/frame.hpp"

namespace rdmascope {

enum class FileFormat : std::uint8_t { pcap, pcap_in_nanoseconds, pcapng };

inline constexpr std::uint32_t usual_snapshot_length = 262144;

class CaptureEncoder {
public:
    explicit CaptureEncoder(FileFormat format, std::uint32_t snapshot_length = usual_snapshot_length)
        : format_{format}, snapshot_length_{snapshot_length} {}

    FileFormat format() const { return format_; }

    /// For a pcap in microseconds. It converts `so_far`, which is all that has been encoded, in place.
    void switch_to_nanoseconds(MutableBytes so_far);

    /// The next bytes of the file. InfiniBand goes in ERF, the only form of it that Wireshark reads.
    /// Throws for a pcap's second link type.
    ByteVector encode(const Frame& frame);

    /// What must come before a frame of that link type, and has not yet. A file without frames needs it too.
    ByteVector announce(LinkType link);

private:
    FileFormat format_;
    std::uint32_t snapshot_length_;
    std::vector<LinkType> links_;
};

}  // namespace rdmascope
