// The bytes in a text of hex, whatever packets they hold.
#pragma once

#include <string_view>

#include "engine/base/bytes.hpp"

namespace rdmascope {

struct HexBytes {
    struct LineStart {
        std::size_t offset = 0;
        std::size_t line = 0;
    };

    ByteVector bytes;
    std::vector<LineStart> lines;  ///< in order; the first is at offset 0
};

/// One run for each dump with offsets, or else one for the whole text. Throws CaptureError, which names the line.
std::vector<HexBytes> read_hex_text(std::string_view text, std::size_t reversed_word_size);

}  // namespace rdmascope
