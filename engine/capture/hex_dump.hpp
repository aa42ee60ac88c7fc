// Reads packets that were pasted as text.
#pragma once

#include <optional>
#include <string_view>

#include "engine/wire/frame.hpp"

namespace rdmascope {

struct PastedPacket {
    LinkType link = LinkType::ethernet;
    ByteVector bytes;
};

/// Takes plain hex with any separators, C, Python and Verilog literals, and the dumps of xxd, hexdump -C,
/// tcpdump -xx and Wireshark. A blank line or an offset of 0 starts the next packet. Without `link`, each
/// packet's first header is recognised. Throws CaptureError, which names the line.
std::vector<PastedPacket> read_hex_dump(std::string_view text, std::optional<LinkType> link);

}  // namespace rdmascope
