// Reads packets that were pasted as text.
#pragma once

#include <optional>
#include <string_view>

#include "engine/wire/frame.hpp"

namespace rdmascope {

/// What the bytes after a packet's ICRC are. A run of bytes that is too short for any frame is all surplus.
enum class Trailer : std::uint8_t { absent, vcrc, fcs, wrong_fcs, zeros, rest_of_bus_word, surplus };

struct PastedPacket {
    LinkType link = LinkType::ethernet;
    ByteVector bytes;
    Trailer trailer = Trailer::absent;
    std::size_t trailer_size = 0;
    std::size_t trailer_line = 0;
};

/// Takes plain hex with any separators, C, Python and Verilog source, and the dumps of xxd, hexdump -C, tcpdump -xx
/// and Wireshark. Every byte is in one of the results. Without `link`, each packet's first header is recognised. With
/// a `reversed_word_size`, each word of so many bytes has its first byte last. Throws CaptureError, which names the
/// line.
std::vector<PastedPacket> read_hex_dump(std::string_view text, std::optional<LinkType> link,
                                        std::size_t reversed_word_size = 1);

/// For a text that holds no RDMA as it stands: the size of reversed words with which it would.
std::optional<std::size_t> find_reversed_word_size(std::string_view text, std::optional<LinkType> link);

}  // namespace rdmascope
